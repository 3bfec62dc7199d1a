-- For wrk. Arguments: a file of paths, a bearer token, and a salt that makes every URL unique (or "").
local paths, headers, salt, sent = {}, {}, "", 0

function init(args)
  for line in io.lines(args[1]) do paths[#paths + 1] = line end
  headers["Authorization"] = "Bearer " .. args[2]
  headers["Accept"] = "application/vnd.kubernetes.protobuf, */*"
  salt = args[3] or ""
end

function request()
  sent = sent + 1
  local path = paths[sent % #paths + 1]
  if salt ~= "" then path = path .. "%2Crun%21%3D" .. salt .. "-" .. sent end
  return wrk.format("GET", path, headers)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "errors": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
