-- Every write that coord makes to Redis, each one atomic. ARGV[1] names the operation.
--
-- coord:studies             hash    signature -> name
-- coord:order               zset    signature -> time of its last submit
-- coord:fingerprints        hash    a study file's fingerprint -> the signature that it was given
-- coord:active              set     the studies that a coordinator should run
-- coord:wake                stream  an entry wakes the coordinator
-- coord:leader              string  the leading coordinator's token; it expires
-- coord:workers             hash    worker -> its description
-- coord:workers:until       zset    worker -> when it counts as gone
-- coord:boot                string  which start of the local stack last cleaned up
-- coord:nameserver          string  HOST:PORT of the Pyro nameserver, when it last ran
-- coord:nameserver:names    hash    an HpBandSter worker's Pyro name -> its URI
-- coord:celery:*                    Celery's queues and bookkeeping
-- coord:grid:G              set     the studies that a grid wants
-- coord:study:S:wants       hash    `submit` or a grid -> 1 while it wants the study, then 0
-- coord:study:S:journal     stream  the events: `v` (format), `e` (JSON) and, if imported, `t` (time)
--
-- The rest index the journal, so that a write can be refused without a replay:
-- coord:study:S:meta        hash    `revision`, the last `submitted`, `order`: run, stop, pause, end
-- coord:study:S:open        hash    job -> its Queued event, until it has an outcome
-- coord:study:S:attempts    hash    job -> attempts so far
-- coord:study:S:crashes     hash    job -> attempts that died since it was queued
-- coord:study:S:running     hash    job -> the attempt that owns it, and its lease's length
-- coord:study:S:leases      zset    job -> when that attempt's lease ends

local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local function key(study, name)
  return 'coord:study:' .. study .. ':' .. name
end

-- An earlier release would pass over a plan's newer fields and train another model, so a plan is
-- always written in the newest format, which is events.FORMAT.
local function version(event, least)
  if string.find(event, '^{"kind":"submitted"') then return 6 end
  return least
end

local function record(study, event)
  redis.call('XADD', key(study, 'journal'), '*', 'v', version(event, 1), 'e', event)
end

local function wake()
  redis.call('XADD', 'coord:wake', 'MAXLEN', 1, '*', 'wake', 1)
end

local function order(study)
  return redis.call('HGET', key(study, 'meta'), 'order')
end

local function owner(study, job)
  local running = redis.call('HGET', key(study, 'running'), job)
  if running then return string.match(running, '(%S+) (%S+)') end
end

local function disown(study, job)
  redis.call('HDEL', key(study, 'running'), job)
  redis.call('ZREM', key(study, 'leases'), job)
end

local function requeue(study, job, cause, seen, detail)
  local attempt = tonumber((owner(study, job)))
  disown(study, job)
  if cause == 'silent' or cause == 'crashed' then
    redis.call('HINCRBY', key(study, 'crashes'), job, 1)
  end
  record(study, cjson.encode({
    kind = 'released', job = job, attempt = attempt, cause = cause, seen = seen, detail = detail
  }))
end

local function expire(study, before, cause)
  local ended = redis.call('ZRANGEBYSCORE', key(study, 'leases'), '-inf', before, 'WITHSCORES')
  for i = 1, #ended, 2 do
    local _, lease = owner(study, ended[i])
    requeue(study, ended[i], cause, ended[i + 1] - lease, '')
  end
end

local function close(study, job, event)
  if redis.call('HDEL', key(study, 'open'), job) == 0 then return 0 end
  disown(study, job)
  redis.call('HDEL', key(study, 'attempts'), job)
  record(study, event)
  return 1
end

-- `subject` is a job, or for `submitted` and `amended` the study's name.
local function write(study, kind, subject, event)
  local meta = key(study, 'meta')
  if kind == 'finished' then return close(study, subject, event) end
  if kind == 'queued' then
    redis.call('HSET', key(study, 'open'), subject, event)
    redis.call('HDEL', key(study, 'crashes'), subject)
  elseif kind == 'stopping' then
    redis.call('HSET', meta, 'order', 'stop')
  else
    if kind == 'submitted' or kind == 'amended' then
      redis.call('HSET', 'coord:studies', study, subject)
      redis.call('ZADD', 'coord:order', now, study)
    elseif order(study) == 'end' or (kind == 'paused' and order(study) == 'pause') then
      return 0
    end
    if kind == 'submitted' then
      redis.call('HSET', meta, 'order', 'run', 'submitted', event)
      redis.call('SADD', 'coord:active', study)
    elseif kind ~= 'amended' then
      redis.call('HSET', meta, 'order', kind == 'paused' and 'pause' or 'end')
      redis.call('SREM', 'coord:active', study)
    end
    if kind == 'ended' then
      redis.call('DEL', key(study, 'open'), key(study, 'running'), key(study, 'leases'))
    end
    redis.call('HINCRBY', meta, 'revision', 1)
    wake()
  end
  record(study, event)
  return 1
end

local operations = {tell = write}

-- The journal keeps one entry, which tells its readers. The revision goes on counting, so that no
-- decision about the erased study fits the next one.
function operations.erase(study)
  if redis.call('HDEL', 'coord:studies', study) == 0 then return end
  redis.call('ZREM', 'coord:order', study)
  redis.call('SREM', 'coord:active', study)
  redis.call('HDEL', key(study, 'meta'), 'submitted')
  redis.call('HSET', key(study, 'meta'), 'order', 'end')
  for _, name in ipairs({'open', 'attempts', 'crashes', 'running', 'leases'}) do
    redis.call('DEL', key(study, name))
  end
  local revision = redis.call('HINCRBY', key(study, 'meta'), 'revision', 1)
  local event = cjson.encode({kind = 'erased', revision = revision})
  redis.call('XADD', key(study, 'journal'), 'MAXLEN', 1, '*', 'v', 2, 'e', event)
  wake()
end

-- A whole journal, of a study that has ended or has no job. Pairs of time and event follow.
function operations.restore(study, name, revisions, state, submitted)
  if redis.call('HSETNX', 'coord:studies', study, name) == 0 then return 0 end
  redis.call('ZADD', 'coord:order', now, study)
  redis.call('HINCRBY', key(study, 'meta'), 'revision', revisions)
  redis.call('HSET', key(study, 'meta'), 'order', state, 'submitted', submitted)
  for i = 7, #ARGV, 2 do
    local event = ARGV[i + 1]
    redis.call('XADD', key(study, 'journal'), '*', 'v', version(event, 2), 't', ARGV[i], 'e', event)
  end
  return 1
end

function operations.want(study, wanter, wanted)
  local wants = key(study, 'wants')
  if redis.call('HEXISTS', 'coord:studies', study) == 0 then
    redis.call('HDEL', wants, 'submit')
  elseif redis.call('EXISTS', wants) == 0 then
    redis.call('HSET', wants, 'submit', 1)  -- It was imported, or is older than grids.
  end
  redis.call('HSET', wants, wanter, wanted)
  if wanter ~= 'submit' then
    redis.call(wanted == '1' and 'SADD' or 'SREM', 'coord:grid:' .. wanter, study)
  end
end

function operations.remember(fingerprint, study)
  redis.call('HSET', 'coord:fingerprints', fingerprint, study)
end

function operations.decide(study, token, revision)
  if redis.call('GET', 'coord:leader') ~= token then return 'fenced' end
  if redis.call('HGET', key(study, 'meta'), 'revision') ~= revision then return 'stale' end
  for i = 5, #ARGV, 3 do write(study, ARGV[i], ARGV[i + 1], ARGV[i + 2]) end
  return 'ok'
end

-- `renew` is '1' from a coordinator that believes it leads. It may not win the lease back
-- unnoticed: another may have led in between.
function operations.lead(token, milliseconds, renew)
  local leader = redis.call('GET', 'coord:leader')
  if leader ~= token and (leader or renew == '1') then return 0 end
  redis.call('SET', 'coord:leader', token, 'PX', milliseconds)
  return 1
end

function operations.resign(token)
  if redis.call('GET', 'coord:leader') == token then redis.call('DEL', 'coord:leader') end
end

local function crashes(study, job)
  -- A coordinator of an older release queues a job again without clearing its count.
  if redis.call('HEXISTS', key(study, 'attempts'), job) == 0 then
    redis.call('HDEL', key(study, 'crashes'), job)
  end
  return tonumber(redis.call('HGET', key(study, 'crashes'), job) or 0)
end

-- After a crash, the coordinator decides whether the job runs again, and whether alone. So a
-- claim that knows of fewer crashes than there were is out of date.
function operations.claim(study, job, worker, lease, known_crashes)
  local queued = redis.call('HGET', key(study, 'open'), job)
  if not queued or owner(study, job) then return nil end
  if known_crashes and tonumber(known_crashes) < crashes(study, job) then return nil end
  local is_final = string.sub(job, 1, 6) == 'final-'
  if order(study) ~= 'run' and not (order(study) == 'stop' and is_final) then return nil end
  local attempt = redis.call('HINCRBY', key(study, 'attempts'), job, 1)
  redis.call('HSET', key(study, 'running'), job, attempt .. ' ' .. lease)
  redis.call('ZADD', key(study, 'leases'), now + lease, job)
  record(study, cjson.encode({kind = 'started', job = job, attempt = attempt, worker = worker}))
  return {attempt, queued}
end

function operations.beat(study, job, attempt)
  local current, lease = owner(study, job)
  if current ~= attempt then return 'lost' end
  redis.call('ZADD', key(study, 'leases'), now + lease, job)
  return order(study)
end

-- The first result counts, whichever attempt brings it. An error counts only from the owner.
function operations.finish(study, job, attempt, has_result, event)
  if has_result ~= '1' and owner(study, job) ~= attempt then return 0 end
  return close(study, job, event)
end

function operations.release(study, job, attempt, cause, detail)
  if owner(study, job) == attempt then requeue(study, job, cause, now, detail) end
end

function operations.reap(study)
  expire(study, now, 'silent')
end

function operations.announce(worker, description, lease)
  if redis.call('HSET', 'coord:workers', worker, description) == 1 then wake() end
  redis.call('ZADD', 'coord:workers:until', now + lease, worker)
end

function operations.leave(worker)
  redis.call('HDEL', 'coord:workers', worker)
  redis.call('ZREM', 'coord:workers:until', worker)
end

function operations.workers()
  for _, worker in ipairs(redis.call('ZRANGEBYSCORE', 'coord:workers:until', '-inf', now)) do
    operations.leave(worker)
  end
  return redis.call('HVALS', 'coord:workers')
end

function operations.nameserver(address)
  redis.call('SET', 'coord:nameserver', address)
end

function operations.register(name, uri)
  if uri == '' then return redis.call('HDEL', 'coord:nameserver:names', name) end
  redis.call('HSET', 'coord:nameserver:names', name, uri)
end

-- The local stack has just started, so whatever Redis remembers as alive is dead.
function operations.recover(boot)
  if redis.call('GET', 'coord:boot') == boot then return end
  redis.call('SET', 'coord:boot', boot)
  redis.call('DEL', 'coord:leader', 'coord:workers', 'coord:workers:until')
  for _, study in ipairs(redis.call('HKEYS', 'coord:studies')) do
    expire(study, '+inf', 'returned')
    write(study, 'paused', '', '{"kind":"paused"}')
  end
  for _, name in ipairs(redis.call('KEYS', 'coord:celery:*')) do redis.call('DEL', name) end
end

return operations[ARGV[1]](unpack(ARGV, 2, math.min(#ARGV, 6)))
