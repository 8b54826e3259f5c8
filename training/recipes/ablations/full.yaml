# The shipped recipe on a short budget and with the paper's SQE: the control for the files beside it.
# To ablate the paper's recipe instead, extend ../paper.yaml and keep nothing else here.
extends: ../shipped.yaml
sqe: true
loss: {score: 0.1}
tokens: {default: 192}
steps: 800
warmup_steps: 40
average_steps: 50
