# fourd train config/people.yaml --data MSR_ACTION3D --out runs/people
name: people
dataset: msr_action3d
views: 3
augment: {stretch: 0.1, warp_m: 0.03}
decoder: {min_switch_cost: 0.01, max_switch_cost: 2.0}
