# The pod that a whole suite attaches to.
apiVersion: v1
kind: Pod
metadata:
  generateName: suite-
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  # Makes the pause program the first process, which reaps orphans as `sleep` would not.
  shareProcessNamespace: true
  containers:
    - name: main
      image: envhost-test:busybox
      command: [sleep, "1000"]
