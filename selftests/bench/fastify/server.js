// SPDX-License-Identifier: MIT
// The peer of the REST benchmark: the same three services, written by hand as
// fastify's manual advises, with schemas, and with no authentication.
// Usage: node server.js DATABASE PORT PROCESSES [CERTIFICATE]
'use strict';

const cluster = require('node:cluster');
const fs = require('node:fs');
const Database = require('better-sqlite3');
const fastify = require('fastify');

const [path, port, processes, certificate] = process.argv.slice(2);
const integer = { type: 'integer' };
const string = { type: 'string' };
const success = { StatusCode: 200, StatusDescription: 'Execution Successful' };

function object(properties) {
	return { type: 'object', properties, required: Object.keys(properties) };
}

function schema(body, reply) {
	const status = { StatusCode: integer, StatusDescription: string };

	return { body: object(body), response: { 200: object({ ...reply, ...status }) } };
}

function serve() {
	const pem = certificate && fs.readFileSync(certificate);
	const app = fastify(pem ? { https: { cert: pem, key: pem } } : {});
	const db = new Database(path, { timeout: 60000 });
	const product = object({
		id: integer, name: string, category: string,
		price: { type: 'number' }, stock: integer,
	});
	const rows = { 'ResultSet Output': { type: 'array', items: product } };

	db.pragma('journal_mode = WAL');
	db.pragma('synchronous = FULL');
	db.pragma('foreign_keys = ON');

	for (const [name, sql] of Object.entries({
		point: 'SELECT * FROM products WHERE id = :id',
		rows: 'SELECT * FROM products WHERE id >= :id ORDER BY id LIMIT 100',
	})) {
		const select = db.prepare(sql);

		app.post(`/services/shop/${name}`, { schema: schema({ id: integer }, rows) },
			(request, reply) => {
				reply.send({ 'ResultSet Output': select.all(request.body), ...success });
			});
	}

	const insert = db.prepare('INSERT INTO orders (product_id, quantity) VALUES (:id, 1)');

	app.post('/services/shop/insert',
		{ schema: schema({ id: integer }, { 'Update Count': integer }) },
		(request, reply) => {
			reply.send({ 'Update Count': insert.run(request.body).changes, ...success });
		});
	app.listen({ host: '127.0.0.1', port: Number(port) });
}

if (cluster.isPrimary && processes > 1) {
	for (let i = 0; i < processes; i++)
		cluster.fork();
} else {
	serve();
}
