services:
  box:
    image: envhost-test:busybox
    command: [sleep, "1000"]
    init: true
    stop_grace_period: 1s
    network_mode: none
    volumes:
      - ./workspaces:/on-disk
      - ${ENVHOST_TEST_IN_MEMORY}:/in-memory
