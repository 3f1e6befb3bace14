# The re-ranking paper's experiments on Amazon Reviews 2023: Table 1, and Figures 2 to 4 and 14.
#   greentilt run --config configs/reranking_original.yaml --data_dir DIR --out runs/reranking-paper
# Each meta file holds the category's 24,000 items. The paper does not say how it drew them, or its users.
extends: reranking_paper.yaml
label: Carbon-aware re-ranking on Amazon Reviews 2023
data_dir: data
reference: carbon_catalogue/catalogue.xlsx
refit: false
read: {catalog_only: true}
catalogs:
  Electronics:
    interactions: amazon_2023/Electronics.csv.gz
    items: amazon_2023/meta_Electronics.jsonl.gz
  Home & Kitchen:
    interactions: amazon_2023/Home_and_Kitchen.csv.gz
    items: amazon_2023/meta_Home_and_Kitchen.jsonl.gz
  Sports & Outdoors:
    interactions: amazon_2023/Sports_and_Outdoors.csv.gz
    items: amazon_2023/meta_Sports_and_Outdoors.jsonl.gz
tables:
  estimators: [neighbours, zero-shot, few-shot, calibrated]
  reduction: true
