# The default, and Sizers with their admission webhook.
roles: {sizing: true}
