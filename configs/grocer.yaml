# 84.51°'s The Complete Journey: a year of an American grocer's baskets.
# Add --interactions transactions.parquet, --items products.parquet and --out.
# The files are read the same way without this config. It shows how to name such columns in your own.
read:
  columns:
    interactions:
      user_id: household_id
      order_id: basket_id
      timestamp: transaction_timestamp
      line_total: sales_value
    items:
      title: [product_type, package_size]
  currency: USD
