name: xgboost-bohb
comment: XGBoost, your own space, and two brackets of BOHB.
data:
  train: sklearn:breast_cancer
model: xgboost
metric: auc
params:
  learning_rate: 0.05
space:
  grow_policy: {type: choice, values: [depthwise, lossguide]}
  max_depth: {type: int, low: 2, high: 10}
  max_leaves: {type: int, low: 4, high: 64, log: true, when: {grow_policy: [lossguide]}}
  subsample: {type: float, low: 0.5, high: 1}
  reg_lambda: {type: float, low: 1e-2, high: 30, log: true}
search: {algorithm: bohb, min_budget: 9, max_budget: 243, iterations: 2}
