# fourd ablate config/ablation_msr.yaml --data MSR_ACTION3D --out runs/ablation_msr
# A small network, scored on two of the training subjects: choices made from this table never see the test ones.
name: ablation_msr
data: {name: msr_action3d, train: [1, 3, 4], test: [2, 5], views: 2}
network: {candidates: 1024, samples: 256, anchors: 32, tokens: 48, width: 64}
decoder: {min_switch_cost: 0.01, max_switch_cost: 2.0}
teacher: {stages: 2, trunk_rate: 0, image_size: 64, streams: 3}
steps: 600
