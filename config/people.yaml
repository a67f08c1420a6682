# fourd train config/people.yaml --data MSR_ACTION3D --out runs/people --set data.backgrounds=SEVEN_SCENES
name: people
data: {name: msr_action3d, views: 3, rooms: 4}
network: {sampling: change, samples: 640, anchors: 56, tokens: 72}
decoder: {min_switch_cost: 0.01, max_switch_cost: 2.0, idle_after: 1.5}
teacher: {kind: x4d, stages: 2, trunk_rate: 0, image_size: 64, streams: 3}
weight_decay: 0.1
