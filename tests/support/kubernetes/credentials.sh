# shellcheck shell=bash
# The test cluster's certificates and kubeconfig files, all made in the current folder.

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1"; }

# issue NAME SUBJECT EXTENSION...
issue() {
  local extension options=()
  for extension in basicConstraints=CA:FALSE "${@:3}"; do
    options+=(-addext "$extension")
  done
  new_key "$1.key"
  openssl req -x509 -days 365 -CA ca.crt -CAkey ca.key -key "$1.key" -subj "$2" "${options[@]}" \
    -out "$1.crt"
}

# make_certificates ADDRESS. Loopback is among the names for tests that put a relay in between.
make_certificates() {
  new_key accounts.key
  new_key ca.key
  openssl req -x509 -days 365 -key ca.key -subj /CN=envhost-test-cluster \
    -addext keyUsage=keyCertSign -out ca.crt
  issue server /CN=node extendedKeyUsage=serverAuth \
    "subjectAltName=IP:$1,IP:10.96.0.1,IP:127.0.0.1,DNS:localhost,DNS:kubernetes.default.svc"
  issue admin /O=system:masters/CN=admin extendedKeyUsage=clientAuth
}

# print_kubeconfig ADDRESS NAMESPACE USER_FIELDS
print_kubeconfig() {
  cat <<END
apiVersion: v1
kind: Config
current-context: test
contexts:
  - name: test
    context: {cluster: test, user: test, namespace: $2}
clusters:
  - name: test
    cluster:
      server: https://$1:443
      certificate-authority-data: $(base64 -w0 ca.crt)
users:
  - name: test
    user: {$3}
END
}

print_admin_fields() {
  echo "client-certificate-data: $(base64 -w0 admin.crt), client-key-data: $(base64 -w0 admin.key)"
}
