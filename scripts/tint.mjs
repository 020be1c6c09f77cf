// Compiles every entry point of every portable shader with Dawn's Tint, under WebGPU's default features and limits.
// A shader that has passed is recorded in CACHE_DIRECTORY, and skipped until it, Dawn or this script changes.
// Usage: node scripts/tint.mjs NPM_PREFIX SHADER_DIRECTORY [CACHE_DIRECTORY]
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';

const [npmPrefix, shaderDirectory, cacheDirectory] = process.argv.slice(2);
const { create } = await import(createRequire(`${resolve(npmPrefix)}/`).resolve('webgpu'));
// The null back end needs no GPU. Garbage collection of this object destroys the device, so it is kept in a global.
globalThis.dawn = create(['backend=null']);
const device = await (await globalThis.dawn.requestAdapter()).requestDevice();

// Resolves to the first validation error, or to null.
function compileShader(code) {
  device.pushErrorScope('validation');
  const module = device.createShaderModule({ code });
  for (const [, entryPoint] of code.matchAll(/@compute[^{]*?\bfn\s+(\w+)/g)) {
    device.createComputePipeline({ layout: 'auto', compute: { module, entryPoint } });
  }
  return device.popErrorScope();
}

const compilerHash = createHash('sha256')
  .update(readFileSync(join(npmPrefix, 'node_modules/webgpu/package.json')))
  .update(readFileSync(new URL(import.meta.url)));

const isPortable = (name) => name.endsWith('.wgsl') && !name.endsWith('.native.wgsl');
const listShaders = (op) => readdirSync(join(shaderDirectory, op)).filter(isPortable).map((name) => join(op, name));
const paths = readdirSync(shaderDirectory).flatMap(listShaders);

const passedKeys = [];
let cachedCount = 0;
let failedCount = 0;
for (const path of paths) {
  const code = readFileSync(join(shaderDirectory, path), 'utf8');
  const key = compilerHash.copy().update(code).digest('hex');
  if (cacheDirectory && existsSync(join(cacheDirectory, key))) {
    cachedCount++;
    continue;
  }
  const error = await compileShader(code);
  if (error) {
    failedCount++;
    console.log(`${path}: ${error.message}`);
  } else {
    passedKeys.push(key);
  }
}

// A lost device reports no errors, so the results count only if an invalid shader is still rejected.
if (!(await compileShader('invalid'))) {
  console.log('Tint accepted an invalid shader, so the device was probably lost');
  process.exit(1);
}
if (cacheDirectory) {
  mkdirSync(cacheDirectory, { recursive: true });
  passedKeys.forEach((key) => writeFileSync(join(cacheDirectory, key), ''));
}
console.log(`${paths.length - failedCount} passed (${cachedCount} cached), ${failedCount} failed`);
process.exit(failedCount > 0 || paths.length === 0 ? 1 : 0);
