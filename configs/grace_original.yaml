# The GRACE paper's experiments on its own data: Tables II, III and IV, and the mean ranks of Figure 3.
#   greentilt run --config configs/grace_original.yaml --data_dir DIR --out runs/grace-paper
# The paper gives no alpha, learning rate, batch or number of epochs: docs/papers.md says what stands in.
label: GRACE on GreenRec and RecipeEmission
data_dir: data
seed: 2025
refit: false
data:
  mask_seen: true
  baskets: false
  per_event: true
  min_user_events: 5
  max_user_events: 50
  min_item_events: 2
  split: ratio
  ratios: [0.5, 0.2, 0.3]
rerank: {k: 20}     # the paper selects models by NDCG@20
choice: {counted_on: shown, revenue_budget: null, margin: 1.6}  # the paper counts all that a list shows, and no revenue
grace: {cost: footprint}
methods: [utility]  # makes the lists; the tables are of the variants

catalogs:
  GreenRec:
    interactions: greenrec/interactions.csv   # users,items,ratings,time
    items: greenrec/items.csv                 # recipeid,env_score,nutri_score,meal_score
    read:
      columns:
        interactions: {user_id: users, item_id: items, rating: ratings, timestamp: time}
        items: {item_id: recipeid}
    indicators:
      EIS: {column: env_score, better: lower}
      NIS: {column: nutri_score, better: higher}
      HMI: {column: meal_score, better: higher}
    backbones: [sasrec, fdsa, fearec, grape]
    rerank: {gamma: 0.7, grids: {fhfrs: [0.1], cfars: [0.2]}}   # cfars takes 1 - delta
  RecipeEmission:
    interactions: recipeemission/interactions.csv   # user_id,item_id,timestamp
    items: recipeemission/items.csv                 # item_id,kg_co2e
    backbones: [fearec, fdsa]
    rerank: {gamma: 0.95, grids: {fhfrs: [0.05], cfars: [0.05]}}

variants:
  FHFRS: {method: fhfrs, choice.rule: ndcg}
  CFARS: {method: cfars, choice.rule: ndcg}
  As written: &paper {method: grace, grace.preset: paper, grace.checkpoints: 4, choice.rule: ndcg}
  GradNorm: {<<: *paper, grace.combine: gradnorm}
  MGDA: {<<: *paper, grace.combine: mgda}
  Default: {method: grace}   # greentilt's settings, chosen within the budget
  R + G: &ablation {<<: *paper, backbones: [sasrec]}
  R: {<<: *ablation, grace.green: none}
  G: {<<: *ablation, grace.anchor: none}
  R + G': {<<: *ablation, grace.combine: sum}
  R + G'': {<<: *ablation, grace.green: hard}
  R' + G: {<<: *ablation, grace.anchor: backbone, grace.learning_rate: 0.3}   # this loss's gradient is far longer

tables:
  cutoffs: [10, 15, 20]
  compare: [FHFRS, CFARS, GradNorm, MGDA, As written, Default]
  ablation: [R, G, R + G', R + G'', R' + G, R + G]
