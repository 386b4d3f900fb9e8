-- SPDX-License-Identifier: MIT
-- For wrk: POSTs {"id": N} for random products. The requests are made before
-- the clock starts, so that wrk leaves the processor to the server.
local requests = {}
local sent = 0

function init()
	math.randomseed(1)
	wrk.headers["Content-Type"] = "application/json"
	for i = 1, 50000 do
		local body = string.format('{"id":%d}', math.random(99900))
		requests[i] = wrk.format("POST", nil, nil, body)
	end
end

function request()
	sent = sent + 1
	return requests[sent % #requests + 1]
end

-- The last line of output: requests a second, requests, failures.
function done(summary)
	local errors = summary.errors
	print(string.format("%d %d %d",
		summary.requests * 1e6 / summary.duration, summary.requests,
		errors.connect + errors.read + errors.write + errors.status))
end
