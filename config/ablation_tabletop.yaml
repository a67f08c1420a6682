# fourd ablate config/ablation_tabletop.yaml --out runs/ablation_tabletop
# So few episodes that a teacher has room to help.
name: ablation_tabletop
data: {name: tabletop_simulator, episodes: 16, test_episodes: 32, range_m: [0.1, 4.0]}
network: {levelling: roll, candidates: 2048, samples: 256, anchors: 32, tokens: 48, width: 64, radius: 0.09}
augment: {turn_deg: [5, 5, 10], scale: 0.08, speed: 0.1}
decoder: {min_switch_cost: 0.02, max_switch_cost: 0.2}
teacher: {stages: 2, trunk_rate: 0, image_size: 64, streams: 3}
steps: 400
