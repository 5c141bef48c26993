#!/usr/bin/env bash
# Holds the odata datastore against documents and replies of real SAP systems, which are not in the repository.
# Usage: tests/samples.sh THALWEG FOLDER, where the folder has metadata/ and responses/.
THALWEG=$(realpath "$1") samples=$(realpath "$2") REPOSITORY=$(realpath "$(dirname "$0")/..")
export NO_COLOR=1
. "$REPOSITORY/tests/words.sh"
. "$REPOSITORY/tests/servers/odata.sh"
scratch=$(mktemp --directory)
cd "$scratch"

for document in "$samples"/metadata/*.xml; do
  simulating --metadata "$document"
  sets=$(grep --only-matching '<EntitySet ' "$document" | wc --lines)
  ok import erp
  says "$sets new"
  ok import erp
  says "$sets unchanged"
  echo "${document##*/}: $sets entity sets"
done

PAGE_SIZE=100 simulating --metadata "$samples/metadata/v2_AllDataTypes.xml"
reading AllDataTypes
for form in json atom.xml; do
  cp --force "$samples/responses/v2_AllDataTypes.$form" AllDataTypes.reply
  ok run flow.yaml
  mv out.csv "$form.csv"
done
cmp json.csv atom.xml.csv
tail --lines 1 json.csv >.stdout
says ,151c2f00 ,true,127,123.456,1.7976931348623157e+308,3.4028235e+38, ,9223372036854775807,-128, \
  ',11:10:59,1984-12-08 01:01:01,2002-10-10 16:00:01Z'

rm --force AllDataTypes.reply
cp "$samples/responses/errordetails.json" AllDataTypes.error
exits 1 run flow.yaml
says 'Test run indicated an error (/UI5/UI5_REP_LOAD/006)' 'transactionid: 0F61D5F13A6D0060E00644D444B789F3' \
  'timestamp: 20230504133900.3265560' 'Deployment stopped by safe mode'

simulating
cp "$samples/responses/v2ServiceCollection.json" ServiceCollection.reply
token=
for page in "$samples"/responses/v4ServiceGroupsPage-*.json; do
  cp "$page" "ServiceGroups$token.reply"
  token=$(sed --quiet 's/.*skiptoken=\([0-9]*\).*/\1/p' "$page")
done
ok import erp --services --json
(($(grep --only-matching '"url"' .stdout | wc --lines) == $(cat ./*.reply | grep --count '"ServiceUrl"')))

cp "$samples/responses/BatchResponseWithError.txt" batch.reply
lines in.csv Id A B C
sending in.csv Orders
ok run flow.yaml --json
reports rows_loaded 2
grep --quiet 'niet gevonden voor operatie 0410 (ZCU/100).*23F2932D54040110E005FD84A23B406E' rejects.jsonl

echo "Every reply is understood."
rm --recursive --force "$scratch"
