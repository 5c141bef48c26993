// Runs the script on standard input against the monitor at $URL, in the Chromium on PATH. It also fails on an error in a
// page's script, a breach of the content security policy, and any request to another server.
"use strict";
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

const PATIENCE_MS = 120_000;
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
const NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";

async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: [...QUIET, NO_NAMES] });
  const context = await browser.newContext({ baseURL: process.env.URL, timezoneId: "Asia/Kolkata", reducedMotion: "reduce" });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(`${process.env.URL}/`) || faults.push(request.url()));

  // Waits until the part of the page shows each text.
  async function sees(selector, ...texts) {
    for (const hasText of texts) await page.locator(selector).filter({ hasText }).first().waitFor();
  }

  try {
    const AsyncFunction = main.constructor;
    await new AsyncFunction("page", "context", "sees", "assert", "require", readFileSync(0, "utf8"))(page, context, sees, assert, require);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(page.url(), await page.innerText("body"));
    throw error;
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
