# The GRACE paper's experiments on the public data of docs/benchmarks.md.
#   greentilt run --config configs/grace_public.yaml --data_dir DIR --out runs/grace-paper
extends: grace_original.yaml
label: GRACE on public data
catalogs:
  recipes:
    interactions: recipes/interactions.csv
    items: recipes/items.csv
    backbones: [sasrec, fdsa, fearec, grape]
    rerank: {gamma: 0.95, grids: {fhfrs: [0.05], cfars: [0.05]}}
  meals:   # in GreenRec's place; its events have no order, so its backbones read none
    interactions: meals/interactions.csv
    items: meals/items.csv
    data: {max_user_events: null}   # the limit of 50 would leave 416 of 1,575 users
    indicators: {fsa: lower, who: higher}
    backbones: [bpr, lightgcn]
    rerank: {gamma: 0.7, grids: {fhfrs: [0.1], cfars: [0.2]}}
    tables: {ablation: []}
    variants:   # the preset's learning rate does not move these backbones
      FHFRS: {method: fhfrs, choice.rule: ndcg}
      CFARS: {method: cfars, choice.rule: ndcg}
      As written: &paper
        {method: grace, grace.preset: paper, grace.checkpoints: 4, grace.learning_rate: 10000, choice.rule: ndcg}
      GradNorm: {<<: *paper, grace.combine: gradnorm}
      MGDA: {<<: *paper, grace.combine: mgda}
      Default: {method: grace}
