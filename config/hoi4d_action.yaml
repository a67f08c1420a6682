# fourd train config/hoi4d_action.yaml --data HOI4D_ACTION --out runs/hoi4d_action
# For NSM4D's long sequences add, with your own ids: --set data.passes=4 "data.reversed_actions={3: 6, 6: 3, 1: 19}"
name: hoi4d_action
data: {name: hoi4d, range_m: [0.01, 20]}
tasks: [action_segmentation]
network: {backbone: pptr, levelling: none, samples: 1024, anchors: 128, tokens: 192, radius: 0.1, width: 256,
  layers: 3, lags: [0.13, 0.4, 0.8]}
augment: {turn_deg: [5, 9, 5], scale: 0.2, speed: 0.1}
decoder: {min_switch_cost: 0.03, max_switch_cost: 0.5}
teacher: {kind: x4d}
chunk: 50
streams: 8
steps: 55000
learning_rate: 0.002
