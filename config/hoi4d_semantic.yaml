# fourd train config/hoi4d_semantic.yaml --data HOI4D_SEMANTIC --out runs/hoi4d_semantic
name: hoi4d_semantic
data: {name: hoi4d, range_m: [0.01, 20]}
tasks: [semantic_segmentation]
network: {backbone: pptr, levelling: none, candidates: 4096, samples: 2048, anchors: 256, tokens: 384, radius: 0.12,
  width: 256, layers: 3}
augment: {turn_deg: [0, 9, 0], scale: 0.2, speed: 0.1}
teacher: {kind: x4d}
chunk: 3
streams: 16
label_every: 1
steps: 100000
learning_rate: 0.002
