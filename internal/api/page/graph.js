// The topology: a card for each link and service, in layers from caller to callee.

const mostCards = 60, rateWindow = 3000;
const refusals = {disabled: 'refuses connections', down: 'refuses connections', unreachable: 'answers no connection', upstream: 'cannot reach its upstream'};
let totals = [], edges = [];

// ratesOf compares running totals with those of a few seconds ago.
function ratesOf(links) {
  const now = performance.now();
  // The last reading stays however old it is: a hidden tab or a slow server may read less often than the window.
  totals = [...totals.filter(past => now - past.at < rateWindow || past === totals.at(-1)), {at: now, links: new Map(links.map(l => [l.name, l]))}];
  return link => {
    const past = totals.slice(0, -1).find(reading => reading.links.has(link.name));
    if (!past) return {traffic: 'measuring…'};
    const seconds = (now - past.at) / 1000, grew = key => Math.max(link[key] - past.links.get(link.name)[key], 0);
    const rate = n => (n / seconds).toLocaleString(undefined, {maximumFractionDigits: n / seconds < 10 ? 1 : 0});
    if (link.protocol === 'tcp' || link.protocol === 'tls') {
      return {traffic: `${link.open_connections} open · ${rate((grew('bytes_from_client') + grew('bytes_to_client')) / 1000)} kB/s`, errors: grew('errors') && `${rate(grew('errors'))} errors/s`};
    }
    const requests = grew('requests');
    return {
      traffic: `${rate(requests)} req/s` + (requests ? ` · ${took(grew('seconds') / requests)}` : link.open_connections ? ` · ${link.open_connections} open` : ''),
      errors: grew('errors') && (requests >= grew('errors') ? `${Math.ceil(100 * grew('errors') / requests)}% errors` : `${rate(grew('errors'))} errors/s`),
    };
  };
}

function layersOf(nodes, uses) {
  const depths = new Map(nodes.map(node => [node.name, 0]));
  const place = (name, path) => {
    for (const used of uses.get(name) ?? []) {
      if (depths.get(used) < path.length && !path.includes(used)) {
        depths.set(used, path.length);
        place(used, [...path, used]);
      }
    }
  };
  for (const {name} of nodes) if (depths.get(name) === 0) place(name, [name]);
  const layers = [];
  for (const node of nodes) (layers[depths.get(node.name)] ??= []).push(node);
  return layers.filter(Boolean);
}

function newCard(node) {
  if (!node.protocol) return el('div', {className: 'node service'}, el('b', {textContent: node.name}), el('small'));
  const card = el('button', {className: 'node link'}, el('b', {textContent: node.name}), el('small'), el('span'), el('span', {className: 'bad'}), el('small', {className: 'state'}));
  card.onclick = () => aimForm(node.name);
  return card;
}

function drawGraph(links, topology, faults) {
  const kinds = Map.groupBy(faults, status => status.fault.link), rates = ratesOf(links);
  const shown = links.length <= mostCards ? links : links.toSorted((a, b) => kinds.has(b.name) - kinds.has(a.name) || !!b.connections - !!a.connections).slice(0, mostCards);
  const uses = new Map(Object.entries(topology.uses)), layers = layersOf([...shown, ...topology.services], uses), cards = new Map();
  sync($('layers'), layers, (_, i) => i, () => el('div', {className: 'layer'}), (layer, nodes) => sync(layer, nodes, node => node.name, newCard, (card, node) => {
    cards.set(node.name, card);
    const [, address, traffic, errors, state] = card.children;
    if (!node.protocol) {
      card.classList.toggle('dead', !node.running);
      return setText(address, node.running ? 'running' : 'not running');
    }
    const now = rates(node), own = [...new Set((kinds.get(node.name) ?? []).map(kindOf))];
    card.classList.toggle('faulted', own.length > 0 || !!node.refusing);
    card.title = `${node.name}\n${node.url} → ${node.upstream || 'a stub'}\nChoose it to inject a fault here`;
    setText(address, node.url);
    setText(traffic, now.traffic);
    const trouble = refusals[node.refusing] ?? now.errors;
    setText(errors, trouble || 'no errors');
    errors.className = trouble ? 'bad' : 'soft';
    setText(state, !node.enabled ? 'disabled' : own.length ? 'fault: ' + own.join(', ') : '→ ' + (node.upstream || 'a stub'));
  }));
  edges = [...uses].flatMap(([user, used]) => used.map(name => [cards.get(user), cards.get(name)])).filter(ends => ends.every(Boolean));
  $('no-links').hidden = links.length > 0;
  say($('more-links'), shown.length < links.length ? `${count(links.length - shown.length, 'more link')} not shown; those with faults or traffic come first.` : '');
  drawEdges();
}

function drawEdges() {
  const layers = $('layers'), across = layers.children.length;
  const stacked = across < 2 || $('graph').clientWidth < across * 215;
  layers.className = !stacked ? '' : across < 2 ? 'stacked flat' : 'stacked';
  const origin = $('graph').getBoundingClientRect();
  const paths = edges.map(ends => {
    const [a, b] = ends.map(card => card.getBoundingClientRect());
    const point = (x, y) => `${Math.round(x - origin.x)} ${Math.round(y - origin.y)}`;
    if (stacked) {
      const from = a.x + a.width / 2, to = b.x + b.width / 2, middle = (a.bottom + b.top) / 2;
      return `M${point(from, a.bottom)}C${point(from, middle)} ${point(to, middle)} ${point(to, b.top - 1)}m-4 -6l4 6l4 -6`;
    }
    const from = a.y + a.height / 2, to = b.y + b.height / 2, middle = (a.right + b.left) / 2;
    return `M${point(a.right, from)}C${point(middle, from)} ${point(middle, to)} ${point(b.left - 8, to)}h7m-6 -4l6 4l-6 4`;
  });
  sync($('edges'), [...new Set(paths)], path => path, path => {
    const line = document.createElementNS($('edges').namespaceURI, 'path');
    line.setAttribute('d', path);
    return line;
  });
}

addEventListener('resize', drawEdges);
