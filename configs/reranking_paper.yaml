# The method of the carbon-aware re-ranking paper. Add --interactions, --items, --reference (the Carbon
# Catalogue) and --out. The paper picks lambda on the test split; greentilt always picks it on validation.
backbones: [bpr, neumf, lightgcn]
methods: [linear]
data:
  mask_seen: true
  baskets: false
  split: leave-last-out   # as in its code; for its Table 2, `ratio`
estimate:
  estimator: few-shot
  neighbours: 5
  llm:
    model: Qwen/Qwen2.5-3B-Instruct
    answer: reasoning
    examples: reference
    min_kg: 0.01
    max_kg: 10000
    guard: false
train:   # its Table 2, and none of greentilt's additions
  size: 64
  epochs: 50
  validate_every: 10
  patience: 100
  batch_size: 8192
  learning_rate: 0.001
  negatives: 1
  l2: 0
  averaging: 0
  recency: 0
  recbole: {mlp_hidden_size: [128, 64, 32], dropout_prob: 0.1}
rerank:
  k: 10
  pool: 100
  lambdas: paper
choice:
  counted_on: shown   # the paper counts the carbon of all that a list shows, and no revenue
  revenue_budget: null
  budget: 0.05
  margin: 0
