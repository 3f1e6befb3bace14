"""The words that tell two products of one type apart. All are model-labelled, and most are English."""

from greentilt.pcf.words import singular


def _meanings(table: str) -> dict[str, str]:
    """Commas part the meanings, and each word stands for the first of its meaning."""
    return {singular(word): entry.split()[0] for entry in table.split(",") for word in entry.split()}


def _words(text: str) -> frozenset[str]:
    return frozenset(map(singular, text.split()))


# What follows one of these is no longer the product's own name.
CONNECTIVES = _words("with for in by from fit compatible include including plus fur mit pour avec para con voor met")
FILLER = CONNECTIVES | _words(
    "a an the and or of to on at per s w x de du la le el en et und y e di new original packaging retail design "
    "assorted asstd each pack pk pck package set box count ct pc piece oz ounce fl fluid ml cl l ltr g gr gram kg "
    "lb pound inch cm mm m ft foot size dozen tm"
)
COLOURS = _meanings(
    "black schwarz noir negro nero zwart preto, white weiss blanc blanco bianco, red rot rouge rojo rosso, "
    "blue blau bleu azul blu, green grun vert verde, yellow gelb jaune amarillo giallo, gray grey grau, "
    "cyan, magenta, pink, purple, ivory, brown, blonde, auburn, beige, silver, gold"
)
# Words that say why a version is greener, and so do not make it another product.
CONDITIONS = _words("recycled refurbished renewed remanufactured reusable washable rechargeable disposable")
MATERIALS = _meanings(
    "wood wooden, bamboo, paper, cardboard, glass, ceramic porcelain stoneware, plastic acrylic, "
    "metal zinc enamel steel stainless aluminum brass, leather, wool, cotton, linen, jute, polyester, "
    "beef, lamb, pork, chicken, turkey, fish, vegetable vegetarian veggie vegan"
)

# A product that is used up in, or fitted to, one model of another.
FITTED = _words(
    "cartridge toner refill replacement spare compatible printhead adapter charger patrone druckerpatrone "
    "tintenpatrone cartouche cartucho cartuccia nachfuller recambio ricambio navulling"
)
FITTED_TYPES = r"cartridge|refill\b|drum unit|\bink\b|printer ribbon|label (?:roll|maker tape)"
BOUGHT_FOR_COLOUR_TYPES = r"hair (?:dye|color|extension)|\bwig\b|foundation$|concealer|\bpaint$"
BOUGHT_FOR_CONTENT_TYPES = r"\b(?:(?:text|cook)?book|paperback|hardcover|magazine|dvd|cd|record|sign|video game)$"
# These hold many unlike things, so the type alone does not say what an item is.
VAGUE_TYPES = r"accessory|supply|decoration"

# Either both names have such a word, or neither has.
ROLES = _meanings(
    "refill nachfuller recambio ricambio navulling, replacement spare part, accessory attachment, "
    "kit bundle combo duo trio, cover sleeve, holder stand rack mount, lubricant oil, "
    "dispenser, cleaner, remover, lid, blade, cartridge, adapter, charger, toy, sample tester"
)
# The same holds for these, wherever they stand in the titles.
FEATURES = _meanings(
    "mini miniature tiny travel pocket portable mobile, small sm, large lrg lg big, jumbo giant xl xxl, heavy, wide, "
    "kid child childrens baby toddler junior, men man homme him, wireless wifi cordless bluetooth, "
    "electric electronic heated, multifunction mfp mfc copier, corded, fax, answering, wrist, magnetic, waterproof, "
    "amplified, lighted, gaming, bonnet, cutlery, decor, decaf decaffeinated, frozen frzn, diet, "
    "christmas xmas, easter, birthday, wedding, halloween, valentine"
)
# Where both titles name one of a kind, they must name the same.
CHOICES = {
    "paper": _meanings("letter, legal, menu, a3, a4, a5, a6"),
    "cell": _meanings("aa, aaa, 9v"),
    "socket": _meanings("e27 e26, e14, e12, b22, gu10, g9"),
    "bed": _meanings("twin single, double, queen, king"),
    "animal": _meanings("dog puppy, cat kitten"),
    "time": _meanings("day, night"),
    "skin": _meanings("dry, oily"),
    "curl": _meanings("curling curly wave wavy, straight straightener straightening"),
    "binding": _meanings("comb, coil, thermal"),
    "cut": _meanings("micro, cross, strip"),
    "coat": _meanings("top topcoat, base basecoat"),
}
