! The Fortran module against naive loops and Fortran's own intrinsics.
program test_module
    use, intrinsic :: ieee_arithmetic, only: ieee_value, ieee_quiet_nan
    use, intrinsic :: iso_fortran_env, only: int64, sp => real32, dp => real64
    use einkern
    implicit none (type, external)

    integer :: failures = 0, stat
    character(200) :: message, part

    call random_init(repeatable=.true., image_distinct=.false.)
    call get_command_argument(1, part)
    select case (part)
    case ('without-stat')
        call failure_without_stat_stops()
    case ('components') ! apart from the rest, because gfortran copies these and warns of it
        call components_are_sections_too()
    case default
        call one_operand_is_permuted_traced_and_summed()
        call labels_follow_the_subscripts()
        call every_type_and_mixture_works()
        call sections_are_used_where_they_lie()
        call empty_arrays_give_beta_times_the_output()
        call many_operands_keep_to_a_memory_limit()
        call lists_may_be_long()
        call plans_run_on_other_arrays()
        call plans_refuse_other_layouts()
        call contexts_have_their_own_threads()
        call wrong_arguments_leave_the_output_alone()
    end select
    if (failures > 0) error stop 'the Fortran module is wrong'

contains

    subroutine expect(name, condition)
        character(*), intent(in) :: name
        logical, intent(in) :: condition

        if (condition) return
        print '(2a)', 'FAILED: ', name
        failures = failures + 1
    end subroutine

    ! For the call before, which was given `stat` and `message`.
    subroutine expect_error(status, words)
        integer, intent(in) :: status
        character(*), intent(in) :: words

        call expect(words // ', not: ' // trim(message), &
                    stat == status .and. index(message, words) > 0)
        message = ''
    end subroutine

    ! False for NaN.
    elemental logical function near(x, y)
        real(dp), intent(in) :: x, y

        near = abs(x - y) <= 1e-12_dp * (1 + abs(y))
    end function

    impure elemental subroutine fill_complex(z)
        complex(dp), intent(out) :: z
        real(dp) :: parts(2)

        call random_number(parts)
        z = cmplx(parts(1), parts(2), dp)
    end subroutine

    subroutine one_operand_is_permuted_traced_and_summed()
        real(dp) :: x(3, 5, 7), y(7, 3, 5), square(5, 5), total, sums(5)
        integer :: i

        call random_number(x)
        call random_number(square)
        call ek_einsum('ijk->kij', x, out=y)
        call expect('permutation', all([(all(y(i, :, :) == x(:, :, i)), i = 1, 7)]))
        call ek_einsum('ii', square, out=total)
        call expect('trace', near(total, sum([(square(i, i), i = 1, 5)])))
        call ek_einsum('ijk->j   ', x, out=sums)
        call expect('sum', all(near(sums, sum(sum(x, 3), 1))))
        call ek_einsum(',j->j', 2.0_dp, square(:, 1) + 1, out=sums)
        call expect('a scalar and an expression', all(near(sums, 2 * (square(:, 1) + 1))))
    end subroutine

    subroutine labels_follow_the_subscripts()
        real(dp) :: t(3, 5, 7, 9), v(0:10, -2:10, 7, 9), r(5, 11, 3, 13), expected(5, 11, 3, 13)
        integer :: i, j, a, b

        call random_number(t)
        call random_number(v)
        call random_number(r)
        do concurrent (i = 1:3, j = 1:5, a = 1:11, b = 1:13)
            expected(j, a, i, b) = 0.5_dp * sum(t(i, j, :, :) * v(a - 1, b - 3, :, :)) &
                                   - 3 * r(j, a, i, b)
        end do
        call ek_einsum('ijcd,abcd->jaib', t, v, out=r, alpha=0.5, beta=-3)
        call expect('a term with alpha and beta', all(near(r, expected)))
    end subroutine

    subroutine every_type_and_mixture_works()
        real(dp) :: a(5, 7), b(7, 3), c(5, 3)
        real(sp) :: a32(5, 7), c32(5, 3)
        complex(dp) :: x(5, 7), y(7, 3), z(5, 3), before(5, 3)
        complex(sp) :: z32(5, 3)
        complex(dp), parameter :: alpha = (0.3_dp, -2), beta = (1, 0.7_dp)

        call random_number(a)
        call random_number(b)
        call fill_complex(x)
        call fill_complex(y)
        c = ieee_value(1.0_dp, ieee_quiet_nan)
        call ek_einsum('ij,jk', a, b, out=c)
        call expect('real64, over NaN', all(near(c, matmul(a, b))))
        call ek_einsum('ij,jk', real(a, sp), real(b, sp), out=c32, alpha=2_int64)
        call expect('real32', all(abs(c32 - 2 * c) < 1e-5))
        call random_number(a32)
        call ek_einsum('ij,jk', a32, b, out=c)
        call expect('mixed precisions', all(near(c, matmul(real(a32, dp), b))))
        call ek_einsum('ij,jk', cmplx(x, kind=sp), cmplx(y, kind=sp), out=z32, alpha=(0.0, 1.0))
        call expect('complex32', all(abs(z32 - (0, 1) * matmul(x, y)) < 1e-5))
        call fill_complex(before)
        z = before
        call ek_einsum('ij,jk', x, y, out=z, alpha=alpha, beta=beta, conjugate=[.true., .false.])
        call expect('complex64, conjugated', &
                    all(abs(z - alpha * matmul(conjg(x), y) - beta * before) < 1e-12))
        call ek_einsum('ij,jk', a, y, out=z, conjugate=[.true., .true.])
        call expect('real times complex', all(abs(z - matmul(a, conjg(y))) < 1e-12))
    end subroutine

    subroutine sections_are_used_where_they_lie()
        real(dp), target :: a(11, 4, 15), b(9, 13), c(12, 9)
        real(dp) :: expected(12, 9), left(5, 7), right(7, 3), total
        type(ek_operand) :: inputs(1)
        integer :: i, k

        call random_number(a)
        call random_number(b)
        call random_number(c)
        left = a(10:2:-2, 3, 2:14:2)
        right = b(8:2:-1, 13:1:-5)
        expected = c
        do concurrent (i = 1:5, k = 1:3)
            expected(13 - 2 * i, 3 * k) = c(13 - 2 * i, 3 * k) + sum(left(i, :) * right(:, k))
        end do
        call ek_einsum('ij,jk->ik', a(10:2:-2, 3, 2:14:2), b(8:2:-1, 13:1:-5), &
                       out=c(11:3:-2, 3::3), beta=1)
        call expect('sections, and nothing between their elements', all(near(c, expected)))

        inputs(1) = ek_operand_of(b(9:1:-4, ::6))
        b = 2
        call ek_einsum_list('ij->', inputs, out=total)
        call expect('an operand is no copy', total == 18)

        expected = c
        expected(:9, :) = transpose(c(:9, :))
        call ek_einsum('ij->ji', c(:9, :), out=c(:9, :))
        call expect('an output over its input', all(c == expected))
    end subroutine

    subroutine components_are_sections_too()
        type :: particle
            real(dp) :: mass, charge, speed
        end type
        type(particle), target :: particles(7)
        real(dp), pointer :: charges(:)
        real(dp) :: total, weights(7)
        integer :: i

        call random_number(weights)
        particles = [(particle(i, -i * i, 100), i = 1, 7)]
        charges => particles%charge
        call ek_einsum('i,i', charges, weights, out=total)
        call expect('a pointer to components', near(total, sum([(-i * i * weights(i), i = 1, 7)])))
        call ek_einsum('i,i', particles%charge, weights, out=total)
        call expect('components', near(total, sum([(-i * i * weights(i), i = 1, 7)])))
        call ek_einsum('i->i', weights, out=particles%mass, beta=1)
        call expect('components as the output', all(particles%speed == 100) .and. &
                    all(near(particles%mass, [(i + weights(i), i = 1, 7)])))
    end subroutine

    subroutine empty_arrays_give_beta_times_the_output()
        real(dp) :: a(3, 5), b(5, 7), c(3, 7)
        real(dp), allocatable :: none(:, :)
        integer :: last

        a = 1
        b = 1
        c = 3
        do last = 3, 1, -2 ! gfortran describes 4:2 just as it does an assumed size
            call ek_einsum('ij,jk', a(:, 4:last), b(4:last, :), out=c, beta=2)
        end do
        call expect('empty sums', all(c == 12))
        allocate (none(3, 0))
        call ek_einsum('ij,jk', a, b(:, :0), out=none, stat=stat)
        call expect('an empty output', stat == EK_OK)
        do last = 3, 1, -2
            deallocate (none)
            allocate (none(3, 4:last))
            c = 1
            call ek_einsum('ij,kj', none, b(:, :0), out=c(:, :5))
            call expect('bounds that cross', all(c(:, :5) == 0) .and. all(c(:, 6:) == 1))
        end do
    end subroutine

    subroutine many_operands_keep_to_a_memory_limit()
        integer(int64), parameter :: limit = 8192
        real(dp) :: g(9, 9, 9, 9), c(9, 7), mo(7, 7, 7, 7), expected(7, 7, 7, 7)
        character(*), parameter :: spec = 'pqrs,pi,qj,rk,sl->ijkl'
        type(ek_plan) :: plan
        type(ek_plan_info) :: free, limited
        integer :: i, j, k, l, r, s
        real(dp) :: half(9, 9)

        call random_number(g)
        call random_number(c)
        do j = 1, 7
            do i = 1, 7
                do concurrent (r = 1:9, s = 1:9)
                    half(r, s) = dot_product(c(:, i), matmul(g(:, :, r, s), c(:, j)))
                end do
                do concurrent (k = 1:7, l = 1:7)
                    expected(i, j, k, l) = dot_product(c(:, k), matmul(half, c(:, l)))
                end do
            end do
        end do
        call ek_einsum(spec, g, c, c, c, c, out=mo, effort=0.01_dp)
        call expect('five operands', all(near(mo, expected)))
        mo = 0
        call ek_einsum(spec, g, c, c, c, c, out=mo, memory_limit=limit)
        call expect('five operands, sliced', all(near(mo, expected)))

        call ek_plan_create(plan, spec, g, c, c, c, c, out=mo)
        call ek_plan_get_info(plan, free)
        call ek_plan_destroy(plan)
        call ek_plan_create(plan, spec, g, c, c, c, c, out=mo, memory_limit=limit)
        call ek_plan_get_info(plan, limited)
        call expect('the limit slices', free%slices == 1 .and. free%intermediate_bytes > limit &
                    .and. limited%slices > 1 .and. limited%intermediate_bytes <= limit)
        call ek_plan_run(plan, g, c, c, c, c, out=mo, alpha=2, beta=1)
        call expect('a sliced plan', all(near(mo, 3 * expected)))
        call ek_plan_destroy(plan)
        call ek_einsum(spec, g, c, c, c, c, out=mo, memory_limit=-1_int64, &
                       stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'limit')
    end subroutine

    subroutine lists_may_be_long()
        character(*), parameter :: spec = 'ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl->al'
        real(dp), target :: m(3, 3, 11)
        real(dp) :: chain(3, 3), expected(3, 3)
        type(ek_operand) :: inputs(11)
        type(ek_plan) :: plan
        integer :: i

        call random_number(m)
        expected = m(:, :, 1)
        do i = 2, 8
            expected = matmul(expected, m(:, :, i))
        end do
        call ek_einsum('ab,bc,cd,de,ef,fg,gh,hi->ai', m(:, :, 1), m(:, :, 2), m(:, :, 3), &
                       m(:, :, 4), m(:, :, 5), m(:, :, 6), m(:, :, 7), m(:, :, 8), out=chain)
        call expect('eight arguments', all(near(chain, expected)))
        do i = 9, 11
            expected = matmul(expected, m(:, :, i))
        end do
        inputs = [(ek_operand_of(m(:, :, i)), i = 1, 11)]
        call ek_einsum_list(spec, inputs, out=chain)
        call expect('a list of eleven', all(near(chain, expected)))
        call ek_plan_create_list(plan, spec, inputs, out=chain, beta=1)
        call ek_plan_run_list(plan, inputs, out=chain)
        call expect('a plan of eleven', all(near(chain, 2 * expected)))
        call ek_plan_destroy(plan)
    end subroutine

    subroutine plans_run_on_other_arrays()
        complex(dp) :: a(5, 7, 33), b(7, 3), c(5, 33, 3), expected(5, 33, 3)
        type(ek_plan) :: plan
        type(ek_plan_info) :: info
        integer :: n

        call fill_complex(a)
        call fill_complex(b)
        do n = 1, 33
            expected(:, n, :) = matmul(a(:, :, n), conjg(b))
        end do
        c = 0
        call ek_plan_create(plan, 'ij,jk', a(:, :, 1), b, out=c(:, 1, :), alpha=2, &
                            conjugate=[.false., .true.])
        call expect('planning writes nothing', all(c == 0))
        call ek_plan_get_info(plan, info)
        call expect('its cost', info%flops == 2 * 5 * 7 * 3 .and. info%threads == 1)
        !$omp parallel do num_threads(3)
        do n = 1, 33
            call ek_plan_run(plan, a(:, :, n), b, out=c(:, n, :))
            call ek_plan_run(plan, a(:, :, n), b, out=c(:, n, :), beta=1) ! and the plan's alpha
        end do
        call expect('runs from several threads', all(abs(c - 4 * expected) < 1e-12))
        call ek_plan_destroy(plan)
        call ek_plan_destroy(plan)
    end subroutine

    subroutine plans_refuse_other_layouts()
        real(dp) :: a(6, 5), x(5), y(3)
        type(ek_plan) :: plan

        a = 1
        x = 1
        y = 7
        call ek_plan_run(plan, a(:3, :), x, out=y, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'not been created')
        call ek_plan_create(plan, 'ij,j', a(:3, :), x, out=y)
        call ek_plan_run(plan, a(::2, :), x, out=y, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_SHAPE, 'input 0 has other strides')
        call ek_plan_run(plan, a(:3, :), x, out=y(:2), stat=stat, errmsg=message)
        call expect_error(EK_ERROR_SHAPE, 'the output has another shape')
        call ek_plan_run(plan, a(:3, :), real(x, sp), out=y, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_DTYPE, 'input 1 has another type')
        call ek_plan_run(plan, a(:3, :), out=y, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'number of inputs')
        call ek_plan_destroy(plan)
        call ek_plan_run(plan, a(:3, :), x, out=y, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'not been created')
        call expect('refused runs write nothing', all(y == 7))
    end subroutine

    subroutine contexts_have_their_own_threads()
        real(dp), allocatable :: a(:, :), c(:, :), expected(:, :)
        type(ek_context) :: context
        type(ek_plan) :: plan
        type(ek_plan_info) :: info
        integer :: own, default

        allocate (a(301, 301), c(301, 301), expected(301, 301))
        call random_number(a)
        expected(:, :) = matmul(a, a)
        call ek_context_create(context, backend='cpu:isa=portable  ', threads=3)
        call ek_set_threads(1)
        call ek_get_threads(own, context)
        call ek_get_threads(default)
        call expect('threads', own == 3 .and. default == 1)
        call ek_set_threads(2, context)
        call ek_plan_create(plan, 'ij,jk', a, a, out=c, context=context)
        call ek_context_destroy(context)
        call ek_plan_get_info(plan, info)
        call ek_plan_run(plan, a, a, out=c, alpha=2)
        call expect('a plan holds its context', info%threads == 2 .and. all(near(c, 2 * expected)))
        call ek_plan_destroy(plan)
        call ek_set_threads(0)

        call ek_context_create(context, backend='abacus', stat=stat, errmsg=message)
        call expect('an unknown back end', stat /= EK_OK .and. index(message, 'abacus') > 0)
        call ek_context_create(context, params='beads=3', stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'beads')
        call ek_set_threads(-1, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'threads')
    end subroutine

    subroutine wrong_arguments_leave_the_output_alone()
        real(dp) :: a(3, 5), b(5, 7), c(3, 7)
        real(dp), allocatable :: unallocated(:, :)
        integer :: whole(5, 7)
        character(4) :: short

        a = 1
        b = 1
        whole = 1
        c = 7
        call ek_einsum('ij,jk', a, b(:4, :), out=c, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_SHAPE, "'j'")
        call ek_einsum('ij,jk', a, b, out=c(:, :6), stat=stat, errmsg=message)
        call expect_error(EK_ERROR_SHAPE, 'output')
        call ek_einsum('ij,jk->iz', a, b, out=c, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_SPEC, "'z'")
        allocate (unallocated(5, 7))
        deallocate (unallocated)
        call ek_einsum('ij,jk', a, unallocated, out=c, stat=stat)
        call expect('an unallocated input', stat /= EK_OK)
        call ek_einsum('ij,jk', a, whole, out=c, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_DTYPE, 'input 1 is not real')
        call ek_einsum('ij,jk', a, cmplx(b, kind=dp), out=c, stat=stat, errmsg=message)
        call expect_error(EK_ERROR_DTYPE, 'output')
        call ek_einsum('ij,jk', a, b, out=c, alpha='two', stat=stat, errmsg=message)
        call expect_error(EK_ERROR_DTYPE, 'alpha')
        call ek_einsum('ij,jk', a, b, out=c, beta=(0, 1), stat=stat, errmsg=message)
        call expect_error(EK_ERROR_DTYPE, 'beta')
        call ek_einsum('ij,jk', a, b, out=c, conjugate=[.true.], stat=stat, errmsg=message)
        call expect_error(EK_ERROR_ARGUMENT, 'conjugate')
        call with_assumed_size(a, b, c)
        call expect_error(EK_ERROR_SHAPE, 'input 1 has an assumed size')
        call expect('failures write nothing', all(c == 7))

        call ek_einsum('ij,jk', a, whole, out=c, stat=stat, errmsg=short)
        call expect('a short errmsg', short == 'inpu')
        call ek_einsum('ij,jk', a, b, out=c, stat=stat, errmsg=short)
        call expect('success leaves errmsg', stat == EK_OK .and. short == 'inpu' .and. all(c == 5))
    end subroutine

    subroutine with_assumed_size(a, b, c)
        real(dp), intent(in) :: a(:, :), b(5, *)
        real(dp), intent(inout) :: c(:, :)

        call ek_einsum('ij,jk', a, b, out=c, stat=stat, errmsg=message)
    end subroutine

    subroutine failure_without_stat_stops()
        real(dp) :: a(3, 5), c(3, 5)

        a = 1
        call ek_einsum('ij,jk', a, a, out=c, errmsg=message)
    end subroutine
end program
