-- Calls, tables, strings, floats, closures, coroutines and errors, in what Lua and Luau share.
local seed = 1
local function random(n)
  seed = (seed * 16807) % 2147483647
  return seed % n + 1
end

local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end
print(fibonacci(29))

local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end
local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end
local nodes = 0
for _ = 1, 30 do nodes = nodes + size(tree(12)) end
print(nodes)

local numbers = {}
for i = 1, 60000 do numbers[i] = random(1000000) end
table.sort(numbers, function(a, b) return a > b end)
print(numbers[1], numbers[30000])

local words, counts = {}, {}
for i = 1, 60000 do words[i] = string.format("%s%x", string.rep("ab", random(4)), random(4000)) end
local text = table.concat(words, " ")
for word in text:gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
print(#text, counts[words[1]], select(2, text:gsub("(a)(b)(%d)", "%3%2%1")))

local inside = 0
for y = -100, 99 do
  for x = -150, 49 do
    local a, b, steps = 0.0, 0.0, 0
    while steps < 60 and a * a + b * b < 4 do
      a, b, steps = a * a - b * b + x / 100, 2 * a * b + y / 100, steps + 1
    end
    if steps == 60 then inside = inside + 1 end
  end
end
print(inside)

local Point = {}
Point.__index = Point
Point.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Point) end
local sum, step = setmetatable({ x = 0, y = 0 }, Point), setmetatable({ x = 1, y = 2 }, Point)
for _ = 1, 200000 do sum = sum + step end
print(sum.x, sum.y)

local produce = coroutine.wrap(function()
  for i = 1, 50000 do coroutine.yield(i) end
end)
local total, caught = 0, 0
for _ = 1, 50000 do total = total + produce() end
for i = 1, 6000 do
  local ok, thrown = pcall(function() if i % 3 == 0 then error({ code = i }) end end)
  if not ok then caught = caught + thrown.code end
end
print(total, caught)
