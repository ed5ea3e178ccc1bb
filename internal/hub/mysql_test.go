package hub

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func startMariaDB(t *testing.T, options ...string) string {
	testservers.Need(t, "mariadb-install-db")
	script, err := filepath.Abs("../proto/mysql/testdata/server.sh")
	require.NoError(t, err)
	return "mysql://tester:open-sesame@" + testservers.Start(t, "ready for connections", func(dir, port string) []string {
		return append([]string{"sh", script, dir, port}, options...)
	}) + "/shop"
}

func hostAndPort(address string) (host, port string) {
	u, _ := url.Parse(address)
	return u.Hostname(), u.Port()
}

// mysqlSession is one connection of go-sql-driver, which prepares each statement that has arguments.
type mysqlSession struct {
	*sql.Conn
	r  *dbRig
	db *sql.DB
}

func (r *dbRig) dialMySQL(address string, config *tls.Config) (*mysqlSession, error) {
	settings := mysql.NewConfig()
	settings.User, settings.Passwd, settings.DBName, settings.Net, settings.Addr = "tester", "open-sesame", "shop", "tcp", net.JoinHostPort(hostAndPort(address))
	settings.MultiStatements, settings.TLS, settings.Logger = true, config, new(mysql.NopLogger)
	connector, err := mysql.NewConnector(settings)
	require.NoError(r.t, err)
	s := &mysqlSession{r: r, db: sql.OpenDB(connector)}
	s.Conn, err = s.db.Conn(r.ctx)
	r.t.Cleanup(s.close)
	return s, err
}

func (r *dbRig) mysql(address string) *mysqlSession {
	s, err := r.dialMySQL(address, nil)
	require.NoError(r.t, err)
	return s
}

func (s *mysqlSession) close() {
	if s.Conn != nil {
		_ = s.Close()
	}
	_ = s.db.Close()
}

// run gives each ? the value 1.
func (s *mysqlSession) run(statement string) error {
	_, err := s.ExecContext(s.r.ctx, statement, slices.Repeat([]any{1}, strings.Count(statement, "?"))...)
	return err
}

func (s *mysqlSession) must(statements ...string) {
	s.r.t.Helper()
	for _, statement := range statements {
		require.NoError(s.r.t, s.run(statement), statement)
	}
}

func (s *mysqlSession) value(query string, args ...any) (value string) {
	s.r.t.Helper()
	require.NoError(s.r.t, s.QueryRowContext(s.r.ctx, query, args...).Scan(&value))
	return value
}

func (r *dbRig) requireEffectsAreMySQLsRows(want int) {
	r.t.Helper()
	effects, direct := r.effects("INSERT"), r.mysql(r.direct)
	rows := direct.value("SELECT count(*) FROM t")
	direct.must("DELETE FROM t")
	require.Equal(r.t, fmt.Sprint(want), rows, "rows")
	require.Equal(r.t, journal.Bounds{Least: want, Most: want}, effects)
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	server := startMariaDB(t)
	newDBRig(t, server).mysql(server).must("CREATE TABLE t (i int)", "CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END")
	for name, test := range map[string]func(*testing.T, string){
		"go-sql-driver": mysqlDriver, "mariadb": mysqlClient, "PyMySQL": mysqlPython, "errors": mysqlErrors, "effects": mysqlEffects, "lost replies": mysqlLostReplies,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func mysqlDriver(t *testing.T, server string) {
	r := newDBRig(t, server)
	s, large := r.mysql(r.linked), strings.Repeat("x", 1<<24+5)
	assert.Equal(t, "PLANTED", s.value("/* PLANTED */ SELECT 'PLANTED' # PLANTED"))
	assert.Equal(t, "PLANTED", s.value("SELECT ?", "PLANTED"))
	assert.True(t, large == s.value("SELECT '"+large+"'"), "a query and a row that fill a packet")
	assert.True(t, large == s.value("SELECT ?", large))
	assert.Len(t, s.value("SELECT repeat('x', 16777211)"), 16777211, "a row that ends with its packet")
	require.NoError(t, s.PingContext(r.ctx))
	require.Error(t, s.run("SELECT IF(seq < 5000, 1, (SELECT 1 UNION SELECT seq)) FROM seq_1_to_9000"))
	mysql.RegisterReaderHandler("rows", func() io.Reader { return strings.NewReader(strings.Repeat(strings.Repeat("0", 999)+"1\n", 5000)) })
	s.must("CALL two(); DO 1", "CALL two()", "BEGIN", "LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE t")
	assert.Equal(t, "5000", s.value("SELECT count(*) FROM t"))
	s.must("SET sql_mode = NO_BACKSLASH_ESCAPES", `SELECT 'a\', 'PLANTED'`)
	assert.Equal(t, []string{
		"SELECT ? -> OK", "SELECT ? -> OK", "SELECT ? -> OK", "SELECT ? -> OK", "SELECT repeat(?, ?) -> OK",
		"SELECT IF(seq < ?, ?, (SELECT ? UNION SELECT seq)) FROM seq_1_to_9000 -> 1242", "CALL two(); DO ? -> OK", "CALL two() -> OK", "BEGIN -> OK",
		"LOAD DATA LOCAL INFILE ? INTO TABLE t -> OK", "SELECT count(*) FROM t -> OK", "SET sql_mode = NO_BACKSLASH_ESCAPES -> OK", "SELECT ?, ? -> OK",
	}, r.calls())
	assert.NotRegexp(t, "PLANTED|sesame", r.shown())
}

func mysqlClient(t *testing.T, server string) {
	r := newDBRig(t, server)
	run := func(address string) string {
		host, port := hostAndPort(address)
		script := "SELECT seq, 'é' FROM seq_1_to_3000;\nuse shop\nCALL two();\nSELECT nothing;\nSELECT 7;\n"
		return r.run(script, "mariadb", "--no-defaults", "-h", host, "-P", port, "-utester", "-popen-sesame", "--compress", "--force", "shop")
	}
	assert.Equal(t, run(r.direct), run(r.linked))
	r.inject("match: {sql: ^SELECT 7}, mysql_error: 1290")
	assert.Contains(t, run(r.linked), "ERROR 1290 (HY000) at line 5: The MySQL server is running with the --read-only option")
}

func mysqlPython(t *testing.T, server string) {
	r := newDBRig(t, server)
	r.inject("match: {sql: ^INSERT}, mysql_error: 1213, after: 1, first: 1")
	host, port := hostAndPort(r.linked)
	assert.Equal(t, "1213\n((3,),)\n", r.run(`
import pymysql, sys
db = pymysql.connect(host=sys.argv[1], port=int(sys.argv[2]), user="tester", password="open-sesame", database="shop")
cursor = db.cursor()
for i in (1, 2, 3):
    try:
        cursor.execute("INSERT INTO t VALUES (%s)", (i,))
    except pymysql.OperationalError as error:
        print(error.args[0])
db.commit()
cursor.execute("SELECT i FROM t")
print(cursor.fetchall())
db.close()
`, testservers.Python(t, "pymysql"), "-", host, port))
	r.requireEffectsAreMySQLsRows(1)
}

func mysqlErrors(t *testing.T, server string) {
	for _, failing := range []string{"UPDATE t SET i = 2", "UPDATE t SET i = ?", "COMMIT"} {
		for number, sqlState := range map[uint16]string{1213: "40001", 1205: "HY000"} {
			r := newDBRig(t, server)
			s := r.mysql(r.linked)
			r.inject(fmt.Sprint("match: {sql: ^(UPDATE|COMMIT)}, first: 1, mysql_error: ", number))
			s.must("BEGIN", "INSERT INTO t VALUES (5)")
			var failure *mysql.MySQLError
			require.ErrorAs(t, s.run(failing), &failure)
			assert.True(t, failure.Number == number && string(failure.SQLState[:]) == sqlState, failure)
			kept := map[bool]int{true: 1}[number == 1205 && failing != "COMMIT"]
			assert.Equal(t, fmt.Sprint(kept), s.value("SELECT @@in_transaction"))
			s.must("COMMIT")
			assert.Equal(t, fmt.Sprint(5*kept), s.value("SELECT coalesce(sum(i), 0) FROM t"))
			r.requireEffectsAreMySQLsRows(kept)
		}
	}
	r := newDBRig(t, server)
	s := r.mysql(r.linked)
	r.inject("mysql_error: {code: 1053, fatal: true}, first: 1")
	require.ErrorContains(t, s.run("DO 1"), "Server shutdown in progress")
	require.Error(t, s.run("DO 1"))
}

func mysqlEffects(t *testing.T, server string) {
	expand := strings.NewReplacer("WRITE", "INSERT INTO t VALUES (1)", "BOUND", "INSERT INTO t VALUES (?)", "FAIL", "DO nothing", "MANUAL", "SET autocommit = 0").Replace
	// Requests are divided by commas.
	for script, rows := range map[string]int{
		"WRITE": 1, "BOUND,FAIL,BOUND": 2, "BEGIN,WRITE,COMMIT": 1, "BEGIN,BOUND": 0, "BEGIN,WRITE,ROLLBACK,WRITE": 1, "BEGIN,WRITE,FAIL,COMMIT": 1,
		"MANUAL,WRITE": 0, "MANUAL,WRITE,commit,WRITE": 1, "MANUAL,WRITE,FAIL,SET autocommit = 1": 1, "BEGIN,WRITE,BEGIN,WRITE,ROLLBACK": 1,
		"BEGIN,WRITE,SAVEPOINT `A`,WRITE,ROLLBACK TO a,WRITE,COMMIT": 2, "BEGIN,WRITE,COMMIT AND CHAIN,WRITE": 1, "BEGIN,WRITE,ROLLBACK AND CHAIN,WRITE,COMMIT": 1,
		"BEGIN,WRITE,DROP TABLE IF EXISTS other,ROLLBACK": 1, "BEGIN,WRITE,DROP TABLE other,ROLLBACK": 1, "BEGIN,WRITE,CREATE TEMPORARY TABLE other (i int),ROLLBACK": 0,
		"WRITE; FAIL; WRITE": 1, "BEGIN; WRITE; CALL two(); WRITE; COMMIT; BEGIN; WRITE": 2, "EXPLAIN WRITE": 0,
		"XA START 'a',WRITE,XA END 'a',XA COMMIT 'a' ONE PHASE": 1, "XA START 'a',WRITE,XA END 'a',XA ROLLBACK 'a'": 0,
	} {
		t.Run(script, func(t *testing.T) {
			r := newDBRig(t, server)
			s := r.mysql(r.linked)
			for statement := range strings.SplitSeq(expand(script), ",") {
				err := s.run(statement)
				require.Equal(t, strings.Contains(statement, "nothing") || statement == "DROP TABLE other", err != nil, "%s: %v", statement, err)
			}
			s.close()
			r.requireEffectsAreMySQLsRows(rows)
		})
	}
}

func mysqlLostReplies(t *testing.T, server string) {
	for fault, rows := range map[string]int{"^COMMIT}, drop_reply": 1, "^INSERT}, drop_reply": 0, "^COMMIT}, reset": 0} {
		r := newDBRig(t, server)
		s := r.mysql(r.linked)
		r.inject("match: {sql: " + fault + ": true")
		require.Error(t, cmp.Or(s.run("BEGIN"), s.run("INSERT INTO t VALUES (?)"), s.run("COMMIT")))
		r.requireEffectsAreMySQLsRows(rows)
	}
}

func TestMySQLOverTLS(t *testing.T) {
	t.Parallel()
	cert, key := issuePEM(t, "127.0.0.1")
	server, ca := startMariaDB(t, "--ssl-cert="+pemFile(t, cert), "--ssl-key="+pemFile(t, key)), pemFile(t, privateCA.PEM())
	for _, c := range []struct {
		query, link   string
		client, there bool
	}{
		{"", "", false, false},
		{"", "tls: true", true, true},
		{"", "tls: true", false, false},
		{"?ssl-mode=DISABLED", "tls: true", true, false},
		{"?ssl-mode=REQUIRED", "", true, true},
		{"?sslMode=VERIFY_IDENTITY&ssl_ca=" + ca, "tls: false", false, true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := newDBRig(t, server+c.query, c.link)
			assert.NotContains(t, r.linked, ca)
			s, err := r.dialMySQL(r.linked, map[bool]*tls.Config{true: clientTLS()}[c.client])
			require.NoError(t, err)
			assert.Equal(t, c.there, s.value("SELECT variable_value FROM information_schema.session_status WHERE variable_name = 'ssl_cipher'") != "")
			r.inject("mysql_error: 1205")
			require.ErrorContains(t, s.run("DO 1"), "1205")
		})
	}

	r := newDBRig(t, server+"?ssl-mode=VERIFY_CA")
	_, err := r.dialMySQL(r.linked, clientTLS())
	require.Error(t, err)
	assert.Contains(t, r.shown(), "the upstream's certificate")

	r = newDBRig(t, server, "tls: true")
	r.inject("tls: expired")
	_, err = r.dialMySQL(r.linked, clientTLS())
	require.ErrorContains(t, err, "expired")
}

func TestAMySQLLinkPassesOnWhatIsNotMySQL(t *testing.T) {
	t.Parallel()
	r := newRig(t, "mysql")
	client, server := r.connect()
	roundTrip(client, server)
	client.halfClose()
	server.expectFIN()
	server.halfClose()
	client.expectFIN()
	assert.Contains(t, r.ended(0).Note, "not MySQL's protocol")
}
