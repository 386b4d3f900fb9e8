// SPDX-License-Identifier: MIT
// The peer of the REST benchmark: the same three services, written by hand as
// fastify's manual advises, with schemas, and with no authentication.
// Usage: node server.js FILE|URL PORT PROCESSES [CERTIFICATE]
'use strict';

const cluster = require('node:cluster');
const fs = require('node:fs');
const fastify = require('fastify');

const [database, port, processes, certificate] = process.argv.slice(2);
const integer = { type: 'integer' };
const string = { type: 'string' };
const success = { StatusCode: 200, StatusDescription: 'Execution Successful' };
const found = rows => ({ 'ResultSet Output': rows, ...success });
const changed = count => ({ 'Update Count': count, ...success });

function object(properties) {
	return { type: 'object', properties, required: Object.keys(properties) };
}

function schema(body, reply) {
	const status = { StatusCode: integer, StatusDescription: string };

	return { body: object(body), response: { 200: object({ ...reply, ...status }) } };
}

// Each of these two gives, for each service, a function from a body to a reply.
function onSqlite() {
	const db = new (require('better-sqlite3'))(database, { timeout: 60000 });

	db.pragma('journal_mode = WAL');
	db.pragma('synchronous = FULL');
	db.pragma('foreign_keys = ON');

	const point = db.prepare('SELECT * FROM products WHERE id = :id');
	const rows = db.prepare('SELECT * FROM products WHERE id >= :id ORDER BY id LIMIT 100');
	const insert = db.prepare('INSERT INTO orders (product_id, quantity) VALUES (:id, 1)');

	return {
		point: body => found(point.all(body)),
		rows: body => found(rows.all(body)),
		insert: body => changed(insert.run(body).changes),
	};
}

// postgres.js prepares and pipelines by itself. ?max=N in the URL sizes its pool.
async function onPostgres() {
	const sql = (await import('postgres')).default(database);

	return {
		point: ({ id }) => sql`SELECT * FROM products WHERE id = ${id}`.then(found),
		rows: ({ id }) =>
			sql`SELECT * FROM products WHERE id >= ${id} ORDER BY id LIMIT 100`.then(found),
		insert: ({ id }) => sql`INSERT INTO orders (product_id, quantity) VALUES (${id}, 1)`
			.then(result => changed(result.count)),
	};
}

async function serve() {
	const pem = certificate && fs.readFileSync(certificate);
	const app = fastify(pem ? { https: { cert: pem, key: pem } } : {});
	const handlers = database.startsWith('postgresql://') ? await onPostgres() : onSqlite();
	const product = object({
		id: integer, name: string, category: string,
		price: { type: 'number' }, stock: integer,
	});
	const rows = { 'ResultSet Output': { type: 'array', items: product } };
	const replies = { point: rows, rows, insert: { 'Update Count': integer } };

	for (const [name, handler] of Object.entries(handlers))
		app.post(`/services/shop/${name}`, { schema: schema({ id: integer }, replies[name]) },
			request => handler(request.body));
	app.listen({ host: '127.0.0.1', port: Number(port) });
}

if (cluster.isPrimary && processes > 1) {
	for (let i = 0; i < processes; i++)
		cluster.fork();
} else {
	serve();
}
