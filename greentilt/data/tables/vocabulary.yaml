# The words that shops use, as regular expressions. Each must match a whole text, which is in lower case and without
# accents. A header is only a hint: the column's values must fit too.

parts:  # written as {name} in the headers below
  id: (id|key|no|nr|num|number|nummer|numero|code|kod|codigo|codice|ref|reference|referenz|uuid)
  of: (de|del|du|do|da|di|d|dela)?
  shopper: (customer|cust|user|client|cliente|shopper|buyer|member|household|hshd|account|kunden?|kund|kaufer|klant|klient|klienta|usuario|utente|utilisateur|benutzer|nutzer|comprador|acheteur|musteri|клиент|покупатель|顧客|客户|用户|会員)
  order: (order|invoice|basket|transaction|receipt|ticket|bill|sale|purchase|bestell|bestellung|bestelling|auftrags?|rechnungs?|beleg|bon|commande|facture|pedido|factura|ordine|ordre|zamowienia|siparis|заказ|заказа|注文|订单)
  product: (product|prod|item|article|art|stock|goods|listing|artikel|produkt|produktu|produit|producto|produto|prodotto|articulo|articolo|towaru?|vare|urun|товар|товара|商品)
  line: (lineitem|line|orderitem|orderline|item|items|itemsitem|product|variant|productvariant|unit)?
  category: (category|categories|categorie|categoria|kategorie|kategori|kategoria|warengruppe|produktgruppe|breadcrumbs?|категория|カテゴリ|类别|分类)
  mass: (in)?(kgs?|kilos?|kilograms?|g|gr|gms?|grams?|gramm|mg|lbs?|pounds|oz|ounces|t|tonnes?|tons?)
  money: (in)?(usd|eur|euro|gbp|chf|cad|aud|nzd|jpy|cny|inr|sek|nok|dkk|pln|czk|huf|ron|try|brl|mxn|zar|aed|sar|sgd|hkd|myr|thb|idr|php|vnd|krw|clp|cop|twd|rub|cents?|paise|pence|net|netto|gross|brutto|ht|ttc)?
  margin: (gross|net|contribution)?(margin|profit|profitmargin|marge|margen|margine|deckungsbeitrag|rohertrag)
  relative: (in)?(pct|perc|percent|percentage|prozent|share|rate|ratio)
  co2: (co2e?q?|carbon|carbone|ghg|gwp(100)?|pcf|emissions?|emissionen|emisiones|footprint|fussabdruck|empreinte|huella|climateimpact)

headers:  # without spaces and punctuation; an earlier pattern wins
  user_id:
    - "{shopper}unique{id}"
    - "{shopper}{id}|{id}{of}{shopper}|n{of}{shopper}|{shopper}(番号|编号)"
    - "(customer|billing|buyer|user|kunden)?(email|mail|courriel|correo)(address|adresse|billing)?"
    - "{shopper}(name)?"
  device_id: ["userpseudoid|(anonymous|fullvisitor|visitor|cookie|device)id"]
  session_id: ["(user)?session(id)?"]
  item_id:
    - "(parent)?asin|(items)?{product}{id}|{id}{of}{product}|{product}(番号|编号|コード)"
    - "{line}sku{id}?|артикул"
    - "(variant|variation){id}"
    - "{line}(barcode|ean|ean13|upc|gtin|isbn|plu)"
    - "(url|product)?handle"
  own_id: ["{id}|entityid|postid"]
  order_id:
    - "(ecommerce)?{order}{id}|{id}{of}{order}|n{of}{order}|{order}(番号|编号|号)"
    - "(order)?incrementid|{order}"
  timestamp:
    - "({order}|event|created?|purchased|ordered|placed|sold|kauf|verkaufs){of}(timestamp|datetime|date|time|at|on|datum|zeit)(utc|gmt)?"
    - "orderpurchasetimestamp|(date|fecha|data|datum){of}({order}|created|achat|compra)?|zeitstempel|zeitpunkt|when|day"
  later_time: [".*(ship|deliver|dispatch|fulfil|updat|modif|paid|approv|complet|liefer|versand|livraison|envio).*"]
  other_time:
    - ".*(birth|geburt|naissance|signup|regist|joined|since|firsttouch|firstseen|firstorder|lastorder).*|dob"
    - ".*(releas|launch|publish|expir|cancel|refund|return|due|login|export|load|ingest|etl).*"
  quantity:
    - "{line}(quantity|qty|qte|quantite|menge|anzahl|stuckzahl|cantidad|quantita|quantidade|aantal|antal|antall|ilosc|adet|количество|数量)(ordered|purchased|sold)?"
    - "(ordered|order|bestell|net)(quantity|qty|menge)|units(sold)?|items(purchased|sold)|unidades|pieces|stuck"
  amount: [amount]  # a quantity or a sum of money
  price:
    - "(einzel|stuck|stuk|verkaufs|regular|retail|selling|final|current|net|gross)?{line}(price|preis|prix|precio|prezzo|preco|prijs|pris|cena|fiyat|цена|価格|单价|単価|价格)(each|perunit|unitaire|unitario|unit)?{money}"
    - "(sales?|list|base|original|discounted(selling)?)price{money}|(pvp|vk|pu|uvp|rrp|msrp|mrp|retail){money}"
  not_price: [".*(cost|tax|vat|tva|mwst|discount|rabatt|margin|profit|fee|weight|rating|score|percent|width|height|length|volume).*"]
  line_total:
    - "(line|row|item|items|itemsitem|lineitem|product)(net|gross)?(sub)?(total|revenue|amount){money}|salesvalue"
    - "((net)?sales|revenue|(sub)?total|total(price|amount|value)|(sales|net)amount|spend|gesamt(preis|betrag)?|summe|betrag|umsatz|montant|importe|importo){money}"
  currency: ["(order|price)?currency(code|iso)?|wahrung|devise|moneda|moeda|valuta|waluta"]
  event: ["(event|action|behaviou?r|interaction|activity)(type|name|kind)?|ereignis|aktion"]
  kind: ["(transaction|trans|txn|line|row|order|orderitem|item|document|doc|record)?(type|kind)|typ|art|tipo|belegart"]
  status: ["(order|financial|payment|line|item|return|refund|bestell)?(status|state|statut|estado|stato)"]
  purchase: ["(is|was)?(purchased?|bought)"]
  cancelled: ["(is|was)?(cancell?ed|returned|return|refunded|voided|storn(o|iert)|retour(e|niert|ne)?|annule|devuelto|reso)(at|on|date|flag)?|(cancel|cancellation|refund)date"]
  returned_quantity: ["(qty|quantity)(returned|refunded)|(returned|refunded|return|refund)(qty|quantity)"]
  cancelled_quantity: ["(qty|quantity)cancell?ed|cancell?ed(qty|quantity)"]
  title:
    - "(items|line|order)?{product}(name|title|titel|bezeichnung|naam|namn|navn|名|名称)|(name|nom|nombre|nome|nazwa|libelle){of}{product}"
    - "(movie|book|recipe|post)?(title|name)|titel|titre|titulo|titolo|nom|nombre|nome|naam|namn|navn|nazwa|bezeichnung|designation|libelle|название|наименование"
    - "{product}"
  description:  # the title, where there is no other
    - "{product}?(short)?(description|desc|beschreibung|descripcion|descrizione|descricao|omschrijving|text)"
  product_kind: ["{product}type(name)?|sub(category|commodity)(name|desc)?"]
  category:
    - "(items)?{product}?{category}(name)?(english)?|{category}(code|path|tree)"
    - "{product}?type(name)?|google(shoppinggoogle)?productcategory"
    - "aisle|commodity(desc)?|{product}group(name)?|department(name)?|rayon"
  brand: ["(items)?{product}?(brands?|vendor|manufacturer|marke|hersteller|marque|marca|merk|marka|бренд|品牌)(name)?"]
  weight_kg:
    - "(net|netto)?{line}(net)?(weight|mass|gewicht|poids|peso|vikt|waga|вес|重量)(net|value)?({mass})?|{line}grams"
    - "(shipping|gross|package|versand|brutto)(weight|gewicht)({mass})?"
  weight_unit: ["{line}(weight|mass|gewichts?)(unit|uom|einheit)|unitof(weight|mass)"]
  size: ["(package|pack|net|unit)?(size|contents?|quantity)|unitpricingmeasure|einheit|inhalt|gebinde|contenance"]
  unit: ["units?|uom|einheit|unite|unidad"]
  kg_co2e: ["(product|total|item)?({mass})?{co2}+(total|value|wert)?({mass})?(co2e?q?)?(100g|100ml|(per|pro|par)(100g|100ml|kg|l|unit|item|piece|product))?"]
  like_footprint: [".*(co2|footprint|pcf|emission|gwp|ghg|carbon|greenhouse|fussabdruck|treibhaus|climat|klima).*"]
  footprint_unit: ["{co2}+(unit|uom|einheit)"]
  in_stock:
    - "(is)?instock|(stock|inventory|availability|lager)status|{line}availability|(is)?available(forsale)?"
    - "auflager|lieferbar|verfugbar(keit)?|enstock|disponib(le|ile|ilite|ilita|ilidad)|opvoorraad"
  sold_out: ["(is)?(outofstock|soldout)|ausverkauft|agotado|epuise"]
  stock_count:
    - "{line}(current|total|available)?(stock|inventory)(level|count|quantity|qty|onhand|available|units)?"
    - "(quantity|qty|units)(instock|onhand|available)|(available|onhand|sal(e)?able)(quantity|qty|units)|onhand"
    - "(lager|waren)?bestand|voorraad|existencias|estoque|giacenza|lagersaldo|остаток|在庫数?|库存"
  stock_tracked: ["{line}inventory(tracker|management|tracking)|(manage|track)(stock|inventory|quantity)"]
  backorders: ["{line}inventorypolicy|continuesellingwhenoutofstock|(allow)?backorders?(allowed)?"]
  margin: ["{line}{margin}({relative}|amount|value|perunit|{money})"]
  relative_margin: [".*{relative}"]
  money_margin: ["{line}(gross|net)?profit|deckungsbeitrag|rohertrag|.*(amount|value|perunit|cents?|usd|eur|euro|gbp|chf|cad|aud|jpy|inr|sek|nok|dkk|pln)"]
  cost: ["({line}cost(price|peritem|perunit|ofgoods(sold)?)?|cogs|(purchase|buying|supplier)(price|cost)|einkaufspreis|ek(preis)?|prixdachat|inkoopprijs|coste?o?){money}"]
  score: ["(?!review).*(scores?|proba|probability|prediction|similarity|affinity|distance)"]
  family: ["itemgroupid|parent(sku|id)?"]
  other_id: [".*(store|shop|seller|vendor|channel|country|state|city|zip|post|region|categor|brand|aisle|department|line|item).*"]

# The values of a column of events, with words parted by one space. Any other event is a weak signal, like a view.
events:
  return: "(.* )?(refund(s|ed)?|return(s|ed)?|cancel(l?ed|lation)?|chargeback)( order| product| item| purchase)?|credit (note|memo)|retoure?|storno|gutschrift|ruckgabe|erstattung|remboursement|devolucion|reembolso|reso"
  purchase: "(.* )?(purchased?|buy|bought)|purchases|transaction|sales?|sold|order(s|ed)?|line item|product|invoice|paid|conversion|(order|checkout) (completed?|placed|paid|created)|(placed?|completed?) order|ordered product|complete payment|kauf|verkauf|bestellung|rechnung|achat|vente|compra|venta|acquisto|koop"
  removal: "(.* )?(remov(ed?|al)|deleted?)( .*)?|remove(from)?(cart|basket|wishlist)|uncart|unlike|unfav.*"
  fee: "fees?|shipping( fee)?|tax|coupon|discount|adjustment|service fee"
  view: "(.* )?((page|detail|product)?view(s|ed)?|click(s|ed)?|(addto)?(carts?|basket|wishlist)|impression|search|checkout)( .*)?|pv|fav.*|like|detail|select (item|promotion|content)|add (payment|shipping) info|rating|review|play|ansicht|klick|warenkorb"

# The values of a column of order statuses.
statuses:
  void: "(wc |order |fully )?(cancell?ed|refund(ed)?|return(ed)?|void(ed)?|failed|declined|rejected|fraud|trash|unavailable|(checkout )?draft)|(shipped )?(cancell?ed|refunded|returned|rejected) (by|to) .*|payment (failed|declined|error)|chargeback|storn(o|iert)|(ruck)?erstattet|retour(e|niert|nee?)|abgebrochen|fehlgeschlagen|annulee?|remboursee?|cancelad[oa]|anulad[oa]|devuelto|devolvido|reembolsado|annullato|rimborsato|geannuleerd|terugbetaald|anulowane|отменен|キャンセル|已取消"
  standing: "(wc )?(completed?|paid|delivered|shipped|processing|fulfilled|pending|on hold|abgeschlossen|versendet|geliefert|bezahlt|livree?|entregado|not returned)"

# The values of a column of stock, in lower case and with words parted by one space, apart from counts and flags.
stock:
  sold_out: "(https? schema org )?((temporarily|currently) )?(out ?of ?stock|out|oos|sold ?out|no stock|not (in stock|available)|unavailable|discontinued)|ausverkauft|vergriffen|nicht (auf lager|lieferbar|verfugbar|vorratig)|epuise|(en )?rupture( de stock)?|indisponi(ble|vel)|agotado|sin stock|(no|non) disponib(le|ile)|esaurito|esgotado|uitverkocht|niet op voorraad"
  available: "(https? schema org )?(in ?stock|available( for order)?|(on ?)?back ?order(ed)?|pre ?(order|sale)|(low|limited) ?(stock|availability)?|unlimited|inf)|auf lager|(sofort )?(lieferbar|verfugbar)|vorratig|en stock|disponi(ble|bile|vel)|op voorraad"
flags:
  "yes": "[12]|true|t|yes|y|x|wahr|ja|oui|vrai|si|continue|notify"
  "no": "0|false|f|no|n|falsch|nein|nee|non|faux|deny"

# Customer ids that nobody is given. A `word` is a guest on any order line, and a `code` if it holds much of the log.
guests:
  word: "(guest|anonymous|unknown|walk ?in|cash)( (customer|user|sale|checkout))?|no customer|n a|gast(kunde)?|laufkund(e|schaft)|barverkauf|anonyme?|invite|invitado|ospite|client de passage"
  code: "0+|9{4,}"

# Whole titles, with words parted by one space, of order lines that sell no goods.
no_goods:
  voucher: "(.* )?(e ?)?(gift ?(cards?|vouchers?|certificates?)|(geschenk|wert)?gutschein|(e )?(carte|cheque|bon) cadeau|tarjeta (de )?regalo|(buono|carta) regalo|cadeau(bon|kaart)|presentkort|gavekort|store credit)( (\\d+|usd|eur|euro|gbp|chf|kr|digital|email))*"
  service: "gift ?wrapping( service)?|gift wrap service|(charity )?donation|(coupon|voucher|promo code)( \\w*\\d+)?|flat rate|local pickup"
  carrier: "(royal mail|ups|usps|fedex|dhl|dpd|gls|evri|(livraison )?(colissimo|chronopost))( (\\d\\w*|first|second|class|tracked|signed|ground|express|standard|priority|mail|next|day|classic|paket|domicile))+"

# A line is a fee if its title has a word of `fee`, `adjustment` or `always`, and otherwise only words of `beside`.
fees:
  always: "postage|commission|surcharge|versandkosten\\w*|verzendkosten|\\w+gebuhr(en)?"  # also after other words
  fee: "fees?|charges?|shipping|delivery|freight|handling|discounts?|coupons?|tax|taxes|vat|rounding|gratuity|p&p|versand|porto|fracht|frakt|lieferung|gebuhr(en)?|rabatt|pfand|frais|livraison|remise|envio|portes|descuento|spedizione|sconto|frete|desconto|korting"
  adjustment: "manual|samples?|adjust(ments?)?|correction|carriage|deposits?|tips?|debt|refund|insurance|protection"
  beside: "and|&|of|on|by|de|di|du|und|et|y|port|gastos|spese|costs?|rate|flat|free|standard|express|priority|economy|tracked|next|same|day|overnight|ground|local|home|domestic|international|uk|eu|us|extra|additional|misc|packing|packaging|package|bank|card|credit|payment|paypal|amazon|ebay|cod|service|booking|late|order|small|minimum|restocking|processing|transaction|sales|store|mfg|staff|loyalty|promo|code|bad|price|stock|inventory|entry|bottle|route|dhl|ups|usps|fedex|dpd|gls|royal|mail|class|1st|2nd|first|second|\\d+"

mass_units:  # by Pint's name
  kilogram: kgs?|kilos?|kilogram(s|m|mes?|os?)?|кг
  gram: g|gr|grs|gms?|gram(s|m|mes?|os?|as?)?|г
  milligram: mg|milligrams?
  tonne: t|ton(s|nes?|nen)?
  pound: lbs?|pounds?
  ounce: oz|ounces?
volume_units:
  liter: l|ltr|lit(er|re)s?
  centiliter: cl
  milliliter: ml
