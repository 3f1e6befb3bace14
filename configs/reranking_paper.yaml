# The method of the carbon-aware re-ranking paper. Add --interactions, --items, --reference (the Carbon
# Catalogue) and --out. The paper picks lambda on the test split; greentilt always picks it on validation.
backbones: [bpr, neumf, lightgcn]
methods: [linear]
data:
  split: leave-last-out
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
rerank:
  k: 10
  pool: 100
  lambdas: paper
choice:
  budget: 0.05
  margin: 0
