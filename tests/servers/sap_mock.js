// Serves a $metadata document with SAP's own mock server on loopback, and prints its URL.
// The rows of an entity set are those of SET.json in the current folder. Each request is noted in requests.log.
const fs = require("node:fs");
const http = require("node:http");
const MockServer = require("@sap-ux/fe-mockserver-core").default;

// Standard output carries only the URL.
console.log = console.info = console.error;

const service = { urlPath: "/service", metadataPath: process.argv[2], mockdataPath: process.cwd() };
const mock = new MockServer({ annotations: [], services: [service] });
mock.isReady.then(() => {
  const server = http.createServer((request, response) => {
    fs.appendFileSync("requests.log", `${decodeURIComponent(request.url)}\n`);
    mock.getRouter()(request, response, () => response.writeHead(404).end());
  });
  server.listen(0, "127.0.0.1", () => process.stdout.write(`http://127.0.0.1:${server.address().port}/service\n`));
});
