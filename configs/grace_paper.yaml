# The method of the GRACE paper, with its filters and split. Add --interactions, --items and --out.
# The paper picks a checkpoint by NDCG alone; greentilt picks the greenest that keeps the budget on validation.
backbones: [sasrec]
methods: [grace]
seed: 2025
data:
  mask_seen: true
  baskets: false
  per_event: true
  min_user_events: 5
  max_user_events: 50
  min_item_events: 2
  split: ratio
  ratios: [0.5, 0.2, 0.3]
grace:
  preset: paper
choice:
  counted_on: shown   # the paper counts the carbon of all that a list shows, and no revenue
  revenue_budget: null
  margin: 1.6
