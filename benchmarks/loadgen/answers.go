package main

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers in classifier.proto. Unmarshalling a whole response would cost too much.
const (
	responseResults, responseError = 1, 3
	resultWarnings, resultError    = 3, 4
)

// countAnswers counts a ClassifyResponse's whole results. One with a warning is not whole, since
// the server has set some input aside and so done less work.
func countAnswers(response []byte) (count int, err error) {
	for len(response) > 0 {
		var result []byte
		var number protowire.Number
		if number, result, response = nextField(response); number == responseResults {
			if problem := resultProblem(result); problem != nil {
				err = problem
			} else {
				count++
			}
		} else if number == responseError {
			err = fmt.Errorf("%q", result)
		}
	}
	if count == 0 && err == nil {
		err = errors.New("a response with no results")
	}
	return count, err
}

func resultProblem(result []byte) error {
	for len(result) > 0 {
		var value []byte
		var number protowire.Number
		if number, value, result = nextField(result); number == resultWarnings || number == resultError {
			return fmt.Errorf("%q", value)
		}
	}
	return nil
}

// nextField reads a length-delimited field, as all of both messages' are. Anything else ends the
// message, with number 0.
func nextField(data []byte) (number protowire.Number, value, rest []byte) {
	number, kind, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 || kind != protowire.BytesType {
		return 0, nil, nil
	}
	value, size := protowire.ConsumeBytes(data[tagSize:])
	if size < 0 {
		return 0, nil, nil
	}
	return number, value, data[tagSize+size:]
}
