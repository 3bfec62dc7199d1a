# Autoscalers, with no metrics APIs and so no APIServices.
roles: {adapter: false}
