# GreenRec's three indicators, weighted equally, with the GRACE paper's filters and split.
# Add --interactions (users,items,ratings,time), --items (recipeid,env_score,nutri_score,meal_score) and --out.
# For the paper's method in place of the default, add --grace.preset paper.
backbones: [sasrec]
methods: [grace]
choice: {counted_on: shown, margin: 1.6}  # as the paper counts
read:
  columns:
    interactions: {user_id: users, item_id: items, rating: ratings, timestamp: time}
    items: {item_id: recipeid}
indicators:
  EIS: {column: env_score, better: lower}
  NIS: {column: nutri_score, better: higher}
  HMI: {column: meal_score, better: higher}
data:
  mask_seen: true
  baskets: false
  per_event: true
  min_user_events: 5
  max_user_events: 50
  min_item_events: 2
  split: ratio
  ratios: [0.5, 0.2, 0.3]
