// The loop that keeps the page current, and the token.

const pace = 500;
let profiles, wake = () => {}, stale = false;

function refreshSoon() {
  stale = true;
  wake();
}

async function refresh() {
  if (!profiles) [kinds, profiles] = await Promise.all([api('GET', 'kinds'), api('GET', 'profiles')]);
  const [links, placed, topology] = await Promise.all(['links', 'faults', 'topology'].map(path => api('GET', path)));
  setOptions($('journal-link'), ['', ...links.map(link => link.name)], name => name || 'all');
  const query = journalQuery(), page = await api('GET', 'journal?' + query), faults = placed.filter(status => !status.expired);
  $('main').hidden = $('clear-all').hidden = false;
  $('login').hidden = true;
  drawGraph(links, topology, faults);
  drawFaults(faults, Date.parse(page.time));
  drawProfiles(profiles, faults);
  drawForm(links);
  drawJournal(page, query);
  setText($('summary'), `${count(links.length, 'link')}, ${count(faults.length, 'fault')}`);
  document.title = faults.length ? `(${count(faults.length, 'fault')}) faultproxy` : 'faultproxy';
}

function askForToken() {
  $('main').hidden = $('clear-all').hidden = true;
  $('login').hidden = false;
  setText($('summary'), '');
  setText($('login-error'), sessionStorage.token ? 'That is not this server’s token.' : '');
  delete sessionStorage.token;
  $('token').select();
  $('token').focus();
  return new Promise(resolve => $('login').onsubmit = event => {
    event.preventDefault();
    sessionStorage.token = $('token').value.trim().replace(/[^ -~]/g, '?'); // a header holds nothing else
    resolve();
  });
}

function showGone(gone) {
  $('gone').hidden = !gone;
  $('main').classList.toggle('stale', gone);
  if (gone) {
    profiles = undefined; // it may come back as another
    document.title = '(gone) faultproxy';
  }
}

document.onvisibilitychange = refreshSoon;
for (;;) {
  stale = false;
  try {
    await refresh();
    showGone(false);
  } catch (error) {
    showGone(error.status !== 401 && error.status !== 404); // 404: the filter's link has just been removed
    if (error.status === 401) {
      await askForToken();
      continue;
    }
  }
  if (!stale) await new Promise(resolve => setTimeout(wake = resolve, document.hidden ? 10 * pace : pace));
}
