# fourd train config/msr24.yaml --data MSR_ACTION3D --out runs/msr24
name: msr24
data: {name: msr_action3d, views: 3}
tasks: [clip_recognition]
init: people
teacher: {kind: x4d, stages: 2, trunk_rate: 0, image_size: 64, streams: 2}
chunk: 24
streams: 8
steps: 800
learning_rate: 0.002
weight_decay: 0.1
