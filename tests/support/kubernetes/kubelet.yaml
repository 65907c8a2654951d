apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
tlsCertFile: /run/cluster/server.crt
tlsPrivateKeyFile: /run/cluster/server.key
authentication:
  x509:
    clientCAFile: /run/cluster/ca.crt
healthzPort: 0
maxPods: 250
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
# Nothing answers there, but without one every pod gets a warning.
clusterDNS: [10.96.0.10]
volumePluginDir: /var/lib/kubelet/volume-plugins
# Fails if the node script has missed a kernel setting, in place of changing it.
protectKernelDefaults: true
# No image can be pulled again, and a full disk is not the pods' doing.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
