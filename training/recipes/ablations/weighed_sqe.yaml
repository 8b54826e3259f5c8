extends: full.yaml
sqe: weighed
