# The re-ranking paper's experiments on the public data of docs/benchmarks.md, without a GPU.
#   greentilt run --config configs/reranking_public.yaml --data_dir DIR --out runs/reranking-paper
extends: reranking_original.yaml
label: Carbon-aware re-ranking on public data
estimate:
  estimator: neighbours   # on a CPU, an LLM would take hours over these catalogs
  llm: {model: HuggingFaceTB/SmolLM2-135M-Instruct, answer: short, max_fallback_share: 1}
catalogs:
  Beauty: {interactions: amazon_beauty/interactions.csv, items: amazon_beauty/items.csv}
  Office: {interactions: amazon_office/interactions.csv, items: amazon_office/items.csv}
