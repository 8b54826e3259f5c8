extends: global_none.yaml
class_token: true
