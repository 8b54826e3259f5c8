# The shipped `large`. docs/training.md says how to make its data and run it.
terms: Research and non-commercial use only, as some of its training data is.
# Zooming and cropping only narrow a lens. Without `stretch`, streets would teach about 50 degrees.
data:
  - {path: train, only: [nyu], weight: 27, cached_views: 1590, trim: 8, blurred_edges: true, find_ground: [0.95, 1.9], dolly_chance: 0.15, move_chance: 0.2}
  - {path: train, only: [kitti], weight: 9, cached_views: 452, find_sky: true, find_ground: [1.3, 2.1], zoom: [0.85, 1.4], stretch: [0.65, 1]}
  - {path: train, only: [lyft, argoverse], weight: 5, cached_views: 228, find_sky: true, find_ground: [1.3, 2.4], zoom: [0.85, 1.4], stretch: [0.7, 1]}
  - {path: train, only: [piv, hololens, sun3d, tum], weight: 5, cached_views: 228, blurred_edges: true, find_ground: [0.9, 1.9], move_chance: 0.2}
  - {path: train, only: [osd, uoc, m2t2, reloc], weight: 5, cached_views: 224, blurred_edges: true, move_chance: 0.15}
  - {path: train, only: [dfd, replica], weight: 2, cached_views: 78, blurred_edges: true}
  - {path: train, only: [hypersim, tartanair, iclnuim, infinigen], weight: 3, cached_views: 136, dolly_chance: 0.2}
  - {path: rendered1, weight: 22, cached_views: 1200, zoom: [1, 1.25]}
  - {path: rendered2, weight: 22, cached_views: 1200, zoom: [1, 1.25]}
validation:
  - {path: val, only: [nyu, kitti], every: 3}
  - {path: val, only: [sunrgbd, middlebury, ddad, near, low, lingbot, eth3d, nuscenes]}
held_out:
  - {path: train, only: [ebl, rooms, streets]}
  - {path: train, only: [cots], every: 3}

preset: large_light
sqe: weighed
cache_features: true
train_tokens: [391, 391, 391, 391, 192]
steps: 2500
batch: 4
accumulate: 1
optimizer: muon
learning_rate: 0.0015
weight_decay: 0.1
average_steps: 200
calibration_frames: 32
augmentation:
  zoom: [0.85, 2.2]
  zoom_chance: 0.45
  sharpness: 0.8
  cheap_lens_chance: 0.07
  aspects: [0.5625, 0.75, 1, 1.33, 1.5, 1.78, 1.78, 1.78]
loss: {depth: 2, absolute: 5, relative: 3, shape: 6, gradient: 25, flatness: 3, edge: 2, own_edge: 1, sky: 10, ground: 3, error: 0.5}
