# The shipped recipe on a short budget, as the control for the files beside this one.
# To ablate the paper's recipe instead, extend ../paper.yaml and keep nothing else here.
extends: ../shipped_stage1.yaml
tokens: {default: 192}
steps: 800
warmup_steps: 40
average_steps: 50
