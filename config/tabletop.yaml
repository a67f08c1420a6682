# fourd train config/tabletop.yaml --out runs/tabletop
name: tabletop
data: {name: tabletop_simulator, episodes: 200, unusual_episodes: 250, range_m: [0.1, 4.0]}
network: {levelling: roll, candidates: 4096, anchors: 64, tokens: 80, radius: 0.07}
augment: {turn_deg: [5, 5, 10], scale: 0.08, speed: 0.1}
decoder: {min_switch_cost: 0.02, max_switch_cost: 0.3}
teacher: {kind: x4d, stages: 2, trunk_rate: 0, image_size: 64, streams: 2, image_weight: 0.25}
label_every: 5
steps: 2500
