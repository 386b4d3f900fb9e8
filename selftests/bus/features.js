// SPDX-License-Identifier: GPL-2.0-only
// Usage: node features.js PORT [CA_FILE]. Fails unless npm's client works.
'use strict';
const assert = require('node:assert/strict');
const { connect, headers } = require('nats');

const [port, caFile] = process.argv.slice(2);
const options = {
	servers: `127.0.0.1:${port}`,
	user: 'app',
	pass: 'secret',
	tls: caFile ? { caFile } : undefined,
};

function collect(nc, subject, more) {
	const got = [];

	nc.subscribe(subject, { ...more, callback: (_, m) => got.push(m) });
	return got;
}

async function main() {
	const nc = await connect(options);
	const quiet = await connect({ ...options, noEcho: true, verbose: true });
	const all = collect(nc, 'a.>'), two = collect(nc, 'a.*', { max: 2 });
	const members = [1, 2].map(() => collect(nc, 'a.b', { queue: 'q' }));
	const own = collect(quiet, 'a.b');
	const h = headers();

	await nc.flush();
	h.append('Key', 'value');
	for (const text of ['1', '2', 'x'.repeat(1 << 20), '4'])
		quiet.publish('a.b', text, { headers: text === '1' ? h : undefined });
	await quiet.flush();
	await nc.flush();
	assert.deepEqual(all.map(m => m.data.length), [1, 1, 1 << 20, 1]);
	assert.equal(all[0].headers.get('Key'), 'value');
	assert.deepEqual([two, ...members, own].map(got => got.length), [2, 2, 2, 0]);

	nc.subscribe('upper', { callback: (_, m) => m.respond(m.string().toUpperCase()) });
	await nc.flush();
	assert.equal((await quiet.request('upper', 'abc', { timeout: 30000 })).string(), 'ABC');
	await assert.rejects(nc.request('nobody', '', { timeout: 30000 }), { code: '503' });
	await assert.rejects(nc.request('forbidden', '', { timeout: 30000 }),
		{ code: 'PERMISSIONS_VIOLATION' });
	await assert.rejects(nc.jetstreamManager({ timeout: 30000 }), { code: '503' });
	await assert.rejects(connect({ ...options, pass: 'wrong' }),
		{ code: 'AUTHORIZATION_VIOLATION' });
	await Promise.all([nc.drain(), quiet.drain()]);
}

main().catch(error => {
	console.error(error);
	process.exit(1);
});
