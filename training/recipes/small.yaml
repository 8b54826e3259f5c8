# The shipped `small`. Run it in two processes, as docs/training.md shows.
extends: large.yaml
data:
  - {path: train, only: [nyu], weight: 33, trim: 8, stretch: [0.9, 1.06], blurred_edges: true, find_ground: [0.95, 1.9], dolly_chance: 0.2, move_chance: 0.15}
  - {path: train, only: [kitti], weight: 12, find_sky: true, find_ground: [1.3, 2.1], zoom: [0.85, 1.4], stretch: [0.7, 1.1]}
  - {path: train, only: [lyft, argoverse], weight: 4, find_sky: true, find_ground: [1.3, 2.4], zoom: [0.85, 1.4], stretch: [0.7, 1.1]}
  - {path: train, only: [piv, hololens, sun3d, tum], weight: 4, blurred_edges: true, find_ground: [0.9, 1.9], move_chance: 0.2}
  - {path: train, only: [osd, uoc, m2t2, reloc], weight: 4, blurred_edges: true, move_chance: 0.15}
  - {path: train, only: [dfd, replica], weight: 1, blurred_edges: true}
  - {path: train, only: [hypersim, tartanair, iclnuim, infinigen], weight: 2, dolly_chance: 0.2}
  - {path: rendered, weight: 24, zoom: [1, 1.25]}
  - {path: plain, weight: 7, zoom: [1, 1.25]}
  - {path: landings, weight: 2, zoom: [1, 1.25]}
  - {path: labelled/indoor, weight: 7, zoom: [1, 1.6], scale_trust: 0.5}
  - {path: labelled/everyday, weight: 4, zoom: [1, 1.3], scale_trust: 0.5}
  - {path: labelled/jetbots, weight: 3, zoom: [1, 1.3]}

preset: small
start_from: runs/shipped/model  # What shipped.yaml gives.
cache_features: false
train_tokens: [391, 192]
steps: 1900
batch: 2
checkpoint_every: 100
learning_rate: 0.0006
encoder_rate_factor: 0.3
weight_decay: 0.08
average_steps: 300
calibration_frames: 64
augmentation: {zoom_chance: 0.4, aspects: [0.5625, 0.75, 1, 1.33, 1.5, 1.78, 1.78, 1.78, 2.2, 3.3]}
