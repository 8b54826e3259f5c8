# The paper's ablation on cached features: no way at all to a global scale. Run each of the
# global_*.yaml with several seeds, beside ../large.yaml, which has both ways.
extends: ../large.yaml
sqe: false
class_token: false
