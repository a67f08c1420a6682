# fourd train config/people.yaml --data MSR_ACTION3D --out runs/people
name: people
data: {name: msr_action3d, views: 3}
decoder: {min_switch_cost: 0.01, max_switch_cost: 2.0}
teacher: {kind: x4d, stages: 2, trunk_rate: 0, image_size: 64, streams: 3}
weight_decay: 0.1
