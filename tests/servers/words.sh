# Words for the cases that need a server. They see no credentials, profile or proxy of whoever runs them.
unset "${!AWS_@}" "${!AZURE_@}" "${!GOOGLE_@}" http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
export AWS_ENDPOINT_URL=${TEST_S3:?run this through scripts/test, which starts the S3 server}
export AWS_ACCESS_KEY_ID=test-key AWS_SECRET_ACCESS_KEY=test-secret
export AWS_SHARED_CREDENTIALS_FILE=$PWD/credentials AWS_CONFIG_FILE=$PWD/config AWS_METADATA_ENDPOINT=$TEST_S3

# s3 PATH CURL_OPTION...: one request to the server itself.
s3() {
  curl --silent --show-error --fail --aws-sigv4 aws:amz:us-east-1:s3 --user test-key:test-secret \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:2}" "$TEST_S3/$1"
}

# put PATH FILE: a server that has just started may have no volume for it yet.
put() { s3 "$1" --request PUT --retry 30 --retry-delay 1 --header 'Content-Type: application/octet-stream' --data-binary "@$2"; }
export -f s3 put

# bucket: waits for the server, and makes an empty bucket named $BUCKET.
bucket() {
  export BUCKET=case-$$
  s3 "$BUCKET" --request PUT --retry 60 --retry-delay 1 --retry-all-errors 2>/dev/null
}

no_open_upload() {
  s3 "$BUCKET?uploads=" >uploads.xml
  if grep --quiet '<UploadId>' uploads.xml; then stop "an upload is open"; fi
}
