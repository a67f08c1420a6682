# The network that names one tracked person's action, from their own points.
# fourd train config/people_actions.yaml --data INDOOR --out runs/people --set tracker=runs/scene
name: people_actions
data: {name: indoor, per_track: true, episodes: 1200, rooms: 3, range_m: [0.1, 12.0]}
network: {levelling: none, candidates: 512, samples: 224, anchors: 32, tokens: 40, radius: 0.2,
  input: {surface: {plane_weight: 1, ransac_points: 16, ransac_planes: 1, min_plane_area: 1}, neighbours: {tube: 10}}}
decoder: {min_switch_cost: 0.05, max_switch_cost: 0.5}
augment: {turn_deg: [4, 4, 15], scale: 0.1, speed: 0.15, resample: false}
streams: 16
point_weight: 0.5
steps: 20000
