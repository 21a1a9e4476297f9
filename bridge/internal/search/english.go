package search

import "strings"

// set returns the words of a text, which white space separates.
func set(text string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		all[word] = true
	}
	return all
}

// functionWords say nothing of a subject: pronouns, articles, auxiliaries,
// conjunctions, most prepositions, and the pieces of contractions.
var functionWords = set(`
	i me my mine myself we us our ours you your yours yourself he him his she her it its itself they them their
	a an the this that these those some any such each every both either another other others same own
	am is are was were be been being do does did doing done have has had having
	can could may might must shall should will would
	and or but nor if then else so as than because while although though whether also however
	of in on at to for from by with within without into onto about regarding via per through across among upon like
	what which who whom whose when where why how there here very too just quite really not no yes
	s t d m ll re ve don doesn didn isn aren won wouldn couldn`)

func isFunctionWord(word string) bool { return functionWords[word] }

// framingWords are how people phrase a request, whatever it is for. They count
// for little, since a few tools are truly about help, or about lists.
var framingWords = stems(`
	please kindly thanks thank hello hi hey help assist assistance need want wish
	looking trying try interested curious wondering
	give tell show provide let know able possible way use using used make take go going
	tool something anything someone thing one specific specifically particular certain given various different
	good best great well more most much many few lot all only even still currently
	information info detail detailed related relevant based including include available`)

// stems returns the stems of the words of a text.
func stems(text string) map[string]bool {
	all := map[string]bool{}
	for word := range set(text) {
		all[stem(word)] = true
	}
	return all
}

// synonyms are words between which authors choose: first those of APIs, then those of everyday English. Each line is
// a group.
var synonyms = synonymsOf(`
	get fetch retrieve read load
	search find lookup query
	create add new insert generate
	update edit modify change
	delete remove erase
	send post publish
	run execute start launch
	stop cancel abort kill
	save write store
	list enumerate browse
	convert transform
	folder directory dir
	image picture photo
	email mail
	link url
	website site webpage
	repository repo
	database db
	configuration config settings
	document doc
	issue ticket bug
	spreadsheet sheet excel
	chart graph plot diagram
	error failure exception
	user account member
	customer client
	employee staff worker
	task todo
	meeting appointment event
	calendar schedule agenda
	message chat conversation
	login signin authenticate
	code program script
	count number total
	summary summarize overview abstract
	analyze analysis analytics
	calculate compute
	check verify validate
	compare comparison difference
	recommend suggest advice
	latest recent current newest
	buy purchase shop
	price cost fee
	cheap affordable discount
	pay payment bill invoice
	money cash currency
	product item goods
	company business firm
	job career employment
	law legal
	travel trip journey
	hotel accommodation lodging
	house home property apartment
	car vehicle automobile
	place location
	route directions
	food meal dish
	movie film
	music song
	video clip
	audio sound voice speech
	article paper
	learn study
	exercise workout fitness
	medicine medical drug
	child children kid
	person people`)

// synonymsOf returns, for the stem of each word, those of the other words on its line.
func synonymsOf(lines string) map[string][]string {
	groups := map[string][]string{}
	for line := range strings.Lines(lines) {
		group := stems(line)
		for word := range group {
			for other := range group {
				if other != word {
					groups[word] = append(groups[word], other)
				}
			}
		}
	}
	return groups
}
