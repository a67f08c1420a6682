# The network that finds people. fourd train config/people_scene.yaml --data INDOOR --out runs/scene
name: people_scene
data: {name: indoor, episodes: 3000, rooms: 1, range_m: [0.2, 9.0]}
tasks: [semantic_segmentation]
network: {backbone: scan, sampling: indoor, candidates: 5120, samples: 5120, anchors: 128, tokens: 160, radius: 0.6, lags: [0.2],
  kept_frames: 8, input: {camera_tilt_deg: [3, 3], surface: {plane_tolerance_m: [0.01, 0.005, 0.08], min_plane_area: 0.002},
  voxels: {max_points: 40000, finest_m: 0.025, ground_cell_m: 0.4, small_object: 200},
  neighbours: {spacings_m: [0.07, 0.17, 0.4], column_m: 0.25}}}
augment: {turn_deg: [3, 3, 25], scale: 0.08, speed: 0.2, resample: false}
streams: 8
chunk: 2
stream_frames: 6
label_every: 1
steps: 15000
