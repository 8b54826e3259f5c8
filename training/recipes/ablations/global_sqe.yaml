extends: global_none.yaml
sqe: true
loss: {score: 0.1}
