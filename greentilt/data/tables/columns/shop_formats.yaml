# Exports that headers and values alone would misread. The first format that fits a source is used.
#
# tables:    The tables that it can be.
# known_by:  Groups of headers. The source has one of each group.
# columns:   For our columns, the headers to choose from. The fullest is taken. An empty list rules the column out.
# See `ShopFormat` for the other keys.

- name: Shopify products
  tables: [items, reference]
  known_by: [[Handle, URL handle], [Title], [Variant SKU, Variant Price, Variant Grams, Option1 Value, Vendor]]
  columns:
    item_id: [Variant SKU, SKU]
    family: [Handle, URL handle]
    category: [Type, Custom Product Type, Product Category, Standardized Product Type]
    price: [Variant Price, Price]
    weight_kg: [Variant Grams, Weight value (grams)]  # in grams, whichever unit the shop displays
    weight_unit: []
    option+1: [Option1 Value]
    option+2: [Option2 Value]
    option+3: [Option3 Value]
  replace:
    category: {^Uncategorized$: ""}
    option+1: {^Default Title$: ""}

- name: Shopify orders
  tables: [interactions]
  known_by: [[Lineitem name], [Lineitem quantity, Lineitem sku]]
  columns:
    order_id: [Name]
    user_id: [Email]
    item_id: [Lineitem sku]
    title: [Lineitem name]
    timestamp: [Created at]
    status: [Financial Status]
    line_total: []  # Total and Subtotal are the order's

- name: WooCommerce products
  tables: [items, reference]
  known_by: [[Regular price], [SKU, ID], [Type, Parent]]
  columns:
    category: [Categories]
    price: [Regular price]
    parent: [Parent]
    family: []
  replace:
    category: {'(?<!\\),.*': "", '\\,': ","}  # the first of several
    parent: {"^id:": ""}

- name: WooCommerce orders with a column for each line
  tables: [interactions]
  known_by: [[line_item_1, Product Item 1 Name]]
  refusal: Export it again with each line item in a row of its own.

- name: WooCommerce orders
  tables: [interactions]
  known_by: [[Item Cost, Email (Billing)], [Order Number, Order ID]]
  columns:
    user_id: [Customer User ID, Customer ID, Email (Billing)]
    quantity: [Quantity (- Refund), Quantity]
    price: [Item Cost]
  guests: ["0"]

- name: WooCommerce order lookup
  tables: [interactions]
  known_by: [[product_qty], [product_net_revenue]]
  columns:
    line_total: [product_net_revenue]
  guests: ["0"]

- name: Magento products
  tables: [items, reference]
  known_by: [[attribute_set_code], [sku]]
  columns:
    category: [categories]  # product_type is "simple" or "configurable"
  replace:
    category: {'^(Default Category,)+': "", ',(?! ).*': "", '^Default Category/?': "", /: " > "}

- name: Magento order items
  tables: [interactions]
  known_by: [[qty_ordered]]
  columns:
    item_id: [sku, product_id]  # item_id numbers the lines
    part_of: [parent_item_id]
    category: []
  void_statuses: [closed]
  guests: ["0", "NULL"]

- name: Amazon seller orders
  tables: [interactions]
  known_by: [[order-id, amazon-order-id], [purchase-date], [item-price]]
  columns:
    line_total: [item-price]

- name: Merchant Center feed
  tables: [items]
  known_by: [[id], [title], [link, image_link, availability, google_product_category]]
  columns:
    item_id: [id]

- name: Marketplace listings
  tables: [items, reference]
  known_by: [[breadcrumb], [final_price]]
  columns:
    category: [breadcrumb]
    price: [final_price]
  replace:
    category: {'^\["|"\]$': "", '",\s*"': " > "}

- name: Google Analytics 4 events
  tables: [interactions]
  known_by: [[user_pseudo_id], [event_name]]
  columns:
    timestamp: [event_timestamp, event_date]
    event: [event_name]

- name: Instacart orders
  tables: [interactions]
  known_by: [[order_number], [order_dow, days_since_prior_order]]
  columns:
    order_id: [order_id]
    timestamp: [order_number]  # counts each shopper's orders

- name: H&M transactions
  tables: [interactions]
  known_by: [[t_dat], [article_id], [sales_channel_id]]
  currency: XXX  # the prices are scaled to hide them

- name: Amazon reviews
  tables: [interactions]
  known_by: [[asin, parent_asin], [helpful_vote, verified_purchase, reviewerID]]
  columns:
    title: []  # the review's

- name: Carbon Catalogue
  tables: [items, reference]
  known_by: [["Product's carbon footprint (PCF, kg CO2e)"]]
  columns:
    weight_kg: []  # the footprint was computed from it
