# Serves other machines, over HTTPS.
services:
  kinemime:
    ports: !override ["8750:8750"]
    environment:
      KINEMIME_TLS: "true"
      KINEMIME_NAME: ${KINEMIME_NAME:?Set it to the name or address by which others reach this machine}
