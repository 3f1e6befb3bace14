"""What the generated shop sells. The figures are plausible, but none is real."""

from typing import NamedTuple


class Product(NamedTuple):
    """A type of product, which comes in a light and a heavy version of one size and about one price."""

    category: str
    size: str
    price: float
    light: str
    light_kg: float
    heavy: str
    heavy_kg: float


# Each department has a cheap product and a dear one, which is also the heavier.
DEPARTMENTS = {
    "Kitchen": (
        Product("Water Bottles", "750 ml", 16, "Glass Water Bottle", 1.1, "Stainless Steel Water Bottle", 3.4),
        Product("Frying Pans", "28 cm", 48, "Carbon Steel Frying Pan", 5.5, "Aluminium Frying Pan", 14),
    ),
    "Bedroom": (
        Product("Pillowcases", "50 x 75 cm", 18, "Linen Pillowcase", 1.4, "Cotton Sateen Pillowcase", 3),
        Product("Blankets", "130 x 170 cm", 70, "Recycled Cotton Throw Blanket", 11, "Wool Throw Blanket", 38),
    ),
    "Living Room": (
        Product("Candles", "200 g", 15, "Rapeseed Wax Candle", 0.6, "Paraffin Wax Candle", 1.3),
        Product("Rugs", "80 x 150 cm", 75, "Jute Rug", 9, "Wool Rug", 42),
    ),
    "Bathroom": (
        Product("Hand Towels", "50 x 90 cm", 12, "Recycled Cotton Hand Towel", 1.3, "Cotton Hand Towel", 3),
        Product("Bathrobes", "Size M", 55, "Linen Bathrobe", 9, "Cotton Terry Bathrobe", 20),
    ),
    "Clothing": (
        Product("T-Shirts", "Size M", 24, "Hemp T-Shirt", 3, "Cotton T-Shirt", 6),
        Product("Sweaters", "Size M", 72, "Organic Cotton Sweater", 12, "Merino Wool Sweater", 34),
    ),
    "Shoes": (
        Product("Slippers", "Size 40", 26, "Recycled Felt Slippers", 2.5, "Sheepskin Slippers", 9),
        Product("Sneakers", "Size 40", 80, "Canvas Sneakers", 9, "Leather Sneakers", 24),
    ),
    "Bags": (
        Product("Wallets", "6 Cards", 25, "Cork Wallet", 0.9, "Leather Wallet", 4),
        Product("Backpacks", "20 L", 78, "Recycled Polyester Backpack", 9, "Leather Backpack", 36),
    ),
    "Electronics": (
        Product("Phone Cases", "6.1 inch", 18, "Recycled Plastic Phone Case", 0.5, "Leather Phone Case", 1.8),
        Product("Headphones", "Over-Ear", 85, "Wired Headphones", 7, "Wireless Headphones", 17),
    ),
    "Office": (
        Product("Notebooks", "A5", 14, "Recycled Paper Notebook", 0.5, "Leather Cover Notebook", 2.6),
        Product("Desk Lamps", "40 cm", 52, "Wooden Desk Lamp", 8, "Aluminium Desk Lamp", 19),
    ),
    "Sports": (
        Product("Sports Socks", "3 Pairs", 15, "Recycled Nylon Sports Socks", 1.3, "Merino Sports Socks", 4.2),
        Product("Yoga Mats", "183 x 61 cm", 50, "Cork Yoga Mat", 3.5, "PVC Yoga Mat", 8.5),
    ),
    "Garden": (
        Product("Plant Pots", "20 cm", 14, "Recycled Plastic Plant Pot", 0.7, "Glazed Ceramic Plant Pot", 2.8),
        Product("Garden Chairs", "Folding", 65, "Acacia Garden Chair", 11, "Aluminium Garden Chair", 33),
    ),
    "Toys": (
        Product("Toy Cars", "15 cm", 13, "Wooden Toy Car", 0.5, "Die-Cast Metal Toy Car", 1.5),
        Product("Balance Bikes", "12 inch", 80, "Birch Balance Bike", 11, "Aluminium Balance Bike", 31),
    ),
}
BRANDS = {"Alderbay": 0.85, "Brightfell": 0.92, "Corvale": 1.0, "Dunmoss": 1.08, "Elmwick": 1.18}  # and price levels
STYLES = "Everyday", "Classic", "Studio", "Harbour", "Meadow"
