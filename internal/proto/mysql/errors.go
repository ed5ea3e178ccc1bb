package mysql

import (
	"cmp"
	"strconv"

	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// serverError is one that programs and people know by its text and SQLSTATE too.
type serverError struct {
	sqlState, text string
	rollsBack      bool // the whole transaction, and not only the statement
}

var serverErrors = map[uint16]serverError{
	1040: {"08004", "Too many connections", false},
	1041: {"HY000", "Out of memory", false},
	1053: {"08S01", "Server shutdown in progress", false},
	1062: {"23000", "Duplicate entry", false},
	1114: {"HY000", "The table is full", false},
	1142: {"42000", "command denied to user", false},
	1146: {"42S02", "Table doesn't exist", false},
	1180: {"HY000", "Got error during COMMIT", true},
	1205: {"HY000", "Lock wait timeout exceeded; try restarting transaction", false},
	1206: {"HY000", "The total number of locks exceeds the lock table size", true},
	1213: {"40001", "Deadlock found when trying to get lock; try restarting transaction", true},
	1290: {"HY000", "The MySQL server is running with the --read-only option so it cannot execute this statement", false},
	1317: {"70100", "Query execution was interrupted", false},
	1792: {"25006", "Cannot execute statement in a READ ONLY transaction", false},
	1927: {"70100", "Connection was killed", false},
	1969: {"70100", "Query execution was interrupted (max_statement_time exceeded)", false},
	3024: {"HY000", "Query execution was interrupted, maximum statement execution time exceeded", false},
	3101: {"40000", "Plugin instructed the server to rollback the current transaction.", true},
}

func numberOf(refusal *toxics.Answer) uint16 {
	number, _ := strconv.ParseUint(refusal.Code, 10, 16) // the fault was validated
	return uint16(number)
}

func errorMessage(refusal *toxics.Answer) string {
	known := serverErrors[numberOf(refusal)]
	return mysqlwire.Error(numberOf(refusal), cmp.Or(known.sqlState, "HY000"), cmp.Or(refusal.Body, known.text, "The statement failed"))
}
