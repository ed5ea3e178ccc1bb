// Active faults, and the profiles that switch some on.

const mostFaults = 100, shortLease = 6000;
let kinds = [];

const kindOf = status => kinds.find(kind => kind.name in status.fault)?.name;

function flow(value) {
  if (Array.isArray(value)) return `[${value.map(flow).join(', ')}]`;
  return value && typeof value === 'object' ? `{${pairs(value)}}` : String(value);
}

const pairs = map => Object.entries(map).map(([key, value]) => `${key}: ${flow(value)}`).join(', ');

function describe({link, for: _, ...rest}) {
  return `${link} — ${pairs(rest)}`;
}

function timeLeft(expires, now) {
  if (!expires) return 'until cleared';
  const seconds = Math.max(Math.ceil((Date.parse(expires) - now) / 1000), 0), minutes = Math.floor(seconds / 60);
  return (minutes >= 60 ? `${Math.floor(minutes / 60)}h ${minutes % 60}m` : minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`) + ' left';
}

// A holder that keeps renewing its scope, as a drill does, has set no end: the time left only matters once renewals stop.
// Renewals show as an end that moves, so an end that is near at first sight is not yet believed.
function ending(row, {expires, scope}, now) {
  const left = Date.parse(expires) - now;
  if (expires !== row.lease?.expires) row.lease = {expires, length: left, renewed: !!row.lease};
  if (!scope || !(left > row.lease.length / 2)) return timeLeft(expires, now);
  return row.lease.renewed ? 'while its holder renews it' : row.lease.length > shortLease ? timeLeft(expires, now) : '';
}

function drawFaults(faults, now) {
  sync($('faults'), faults.slice(0, mostFaults), status => status.id + status.since, status => {
    const clear = el('button', {textContent: 'Clear', ariaLabel: 'Clear ' + describe(status.fault)});
    clear.onclick = () => {
      $('clear-all').focus({preventScroll: true}); // this button is about to go
      change($('problem'), () => api('DELETE', 'faults/' + status.id));
    };
    return el('li', {}, el('div', {}, el('code'), el('small')), clear);
  }, (row, status) => {
    setText(row.querySelector('code'), describe(status.fault));
    const unseen = !kinds.find(kind => kind.name === kindOf(status))?.counts;
    setText(row.querySelector('small'), [unseen ? 'in effect' : count(status.hits, 'hit'), ending(row, status, now), status.scope && 'scope ' + status.scope].filter(Boolean).join(' · '));
  });
  $('no-faults').hidden = faults.length > 0;
  say($('more-faults'), faults.length > mostFaults ? `And ${count(faults.length - mostFaults, 'more fault')}.` : '');
  $('clear-all').classList.toggle('armed', faults.length > 0);
}

// A profile is on while its scope has faults, whichever viewer opened it.
const scopeOf = profile => ('profile.' + profile.replace(/[^\w-]/gu, odd => '.' + odd.codePointAt(0))).slice(0, 64);

async function switchProfile(name, on) {
  await api('DELETE', 'scopes/' + scopeOf(name)).catch(error => {
    if (error.status !== 404) throw error;
  });
  if (on) await api('POST', 'scopes', {name: scopeOf(name), ttl: $('profile-for').value, faults: [name]});
}

function drawProfiles(profiles, faults) {
  $('profiles-section').hidden = Object.keys(profiles).length === 0;
  sync($('profiles'), Object.keys(profiles), name => name, name => {
    const button = el('button', {ariaLabel: name, value: name});
    button.onclick = () => change($('problem'), () => switchProfile(name, button.ariaPressed !== 'true'));
    return el('li', {}, el('div', {}, el('b', {textContent: name}), el('small', {textContent: profiles[name].map(describe).join('; ')})), button);
  }, (row, name) => {
    const on = faults.some(status => status.scope === scopeOf(name));
    row.lastChild.ariaPressed = on;
    setText(row.lastChild, on ? 'Switch off' : 'Switch on');
  });
}

$('clear-all').onclick = () => change($('problem'), () => api('DELETE', 'faults'));
